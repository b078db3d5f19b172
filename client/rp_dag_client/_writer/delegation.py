"""The text that links a run in another process to the node that delegated it."""

import logging
from typing import NamedTuple
from urllib.parse import quote, unquote

from rp_dag_client._shared.chains import parse_hops
from rp_dag_client._shared.text import as_text, cut

_VERSION = "rpdag1"
_MAX_NAME_LENGTH = 200

log = logging.getLogger("rp_dag_client")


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
    if isinstance(context, Parent) or context is None:
        return context
    text = context.decode(errors="replace") if isinstance(context, bytes) else as_text(context)
    match [unquote(part) for part in text.split(":")]:
        case [version, run_id, node, child, hops, tree] if version == _VERSION and run_id and child:
            return Parent(run_id, node, child, parse_hops(hops), tree)
    if text:
        log.warning("`parent` is not a node's context, so the run is logged without a parent")
    return None
