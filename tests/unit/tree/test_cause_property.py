"""`why` against the node that truly raised, in generated workflows."""

import asyncio
import itertools
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace

import pytest
from hypothesis import given, settings

from tests.support.entries import T0, node, run
from tests.support.trees import Log
from tests.support.workflows import Interpreter, origins, programs

_IDS = itertools.count()
_CLOCK = itertools.count(T0)


def as_text(error):
    members = "".join(f"; {as_text(member)}" for member in getattr(error, "exceptions", ()))
    return f"{type(error).__name__}: {error}{members}"


def as_object(error):
    members = [as_object(member) for member in getattr(error, "exceptions", ())]
    return {"name": type(error).__name__, "message": str(error), "errors": members}


def without_members(error):
    return f"{type(error).__name__}: {error}"


class Recorder:
    """Logs as the original's runtime does: no `cancelled`, `stack`, `failedSeq` or `nodeCount`."""

    def __init__(self, entries, describe, **fields):
        self.id = f"exec-{next(_IDS)}"
        self._entries, self._describe, self._fields = entries, describe, fields
        self._seqs = itertools.count(1)
        self._open_node = ContextVar("open_node", default=None)

    @contextmanager
    def _timed(self, entry):
        started, handle, error = next(_CLOCK), SimpleNamespace(result=None), None
        try:
            yield handle
        except BaseException as raised:
            error = self._describe(raised)
            raise
        finally:
            fields = {"endedAt": next(_CLOCK), "error": error, "result": handle.result}
            self._entries.append(entry("failed" if error else "done", started, fields))

    def open(self):
        return self._timed(
            lambda state, at, fields: run(self.id, state, at, **fields, **self._fields)
        )

    @contextmanager
    def node(self, name, **more):
        seq, more["parentSeq"] = next(self._seqs), self._open_node.get()
        token = self._open_node.set(seq)
        try:
            with self._timed(
                lambda state, at, fields: node(self.id, seq, state, at, node=name, **fields, **more)
            ) as handle:
                yield handle
        finally:
            self._open_node.reset(token)

    @contextmanager
    def sub(self, name, workflow):
        child = Recorder(self._entries, self._describe, parentExecutionId=self.id, parentNode=name)
        with self.node(name, childExecutionId=child.id) as handle, child.open():
            handle.result = name
            yield child


class NestingInterpreter(Interpreter):
    """Runs two parts in three inside a node of their own."""

    async def run(self, program, run, delegated_by=None):
        if (number := next(self._numbers)) % 3 == 0:
            return await super().run(program, run, delegated_by)
        with run.node(name := f"outer-{number}") as handle:
            handle.result = name
            return await super().run(program, run, name)


@pytest.mark.parametrize("interpreter", [Interpreter, NestingInterpreter])
@pytest.mark.parametrize("describe", [as_text, as_object, without_members])
def test_why_ends_on_the_node_that_raised_or_says_that_it_is_inferred(describe, interpreter):
    @settings(max_examples=80)
    @given(programs)
    def check(program):
        entries = []
        root = Recorder(entries, describe)
        try:
            with root.open():
                asyncio.run(interpreter().run(("steps", [("catch", program), program]), root))
        except Exception as error:
            truth, in_a_group = origins(error), "TaskGroup" in without_members(error)
        else:
            return
        log = Log(*entries)
        path, basis, _ = log.why(root.id)
        named = log.entry(log.tree(root.id).row(*path[-1]))["result"] if path else None

        is_knowable = None not in truth and not (in_a_group and describe is without_members)
        ends_in_a_run = any(str(origin).startswith("child") for origin in truth)
        if is_knowable and not ends_in_a_run:
            assert (named in truth, basis) == (True, "matched")
        elif basis == "matched":
            assert named in truth

    check()
