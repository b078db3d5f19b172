"""What a child run gets from the node that delegated to it, in this process or in another."""

import logging
import os
import random
from time import time_ns
from typing import NamedTuple
from urllib.parse import quote, unquote
from weakref import WeakValueDictionary

from rp_dag_client._shared.chains import parse_hops
from rp_dag_client._shared.text import as_text, cut
from rp_dag_client._writer.masking import Masker

_VERSION = "rpdag1"
_MAX_NAME_LENGTH = 200
_MAX_DELEGATING = 1000

log = logging.getLogger("rp_dag_client")

# A run that is delegated within this process masks what its parent does.
maskers_by_tree: WeakValueDictionary[str, Masker] = WeakValueDictionary()
_delegating: dict[Masker, None] = {}
_random = random.Random()  # The shared one may be seeded by the program.


class Parent(NamedTuple):
    run_id: str
    node: str
    child_id: str
    hops: int
    tree: str  # The same in every run of one tree.

    def as_context(self) -> str:
        parts = self.run_id, cut(self.node, _MAX_NAME_LENGTH), self.child_id, str(self.hops)
        return ":".join([_VERSION, *(quote(part, safe="") for part in (*parts, self.tree))])


def read_context(context: object) -> Parent | None:
    if context is None:
        return None
    text = context.decode(errors="replace") if isinstance(context, bytes) else as_text(context)
    match [unquote(part) for part in text.split(":")]:
        case [version, run_id, node, child, hops, tree] if version == _VERSION and run_id and child:
            return Parent(run_id, node, child, parse_hops(hops), tree)
    if text:
        log.warning("`parent` is not a node's context, so the run is logged without a parent")
    return None


def new_run_id() -> str:
    # `os.urandom` would drop the GIL for an instant in each run. That can restart the wait of
    # the writer's thread without letting it in.
    number = _random.getrandbits(48) ^ os.getpid()  # Forked processes draw the same bits.
    return f"exec-{time_ns() // 1_000_000:x}-{number:012x}"


def keep_for_children(masker: Masker) -> None:
    """Keeps the latest maskers alive, since a child may start after its parent has ended."""
    _delegating[masker] = None
    if len(_delegating) >= _MAX_DELEGATING * 5 // 4:
        for oldest in list(_delegating.copy())[:-_MAX_DELEGATING]:
            _delegating.pop(oldest, None)
