import asyncio
import gc
import linecache
import pickle
import sys
import weakref
from contextlib import suppress

import pytest

from rp_dag_client import LogWriter
from tests.unit.client.stored import entries_of


@pytest.fixture(params=["a real clock", "a clock that stands still"])
def log(request):
    return (
        LogWriter.in_memory()
        if "real" in request.param
        else LogWriter.in_memory(clock=lambda: 10**18)
    )


def decline():
    raise ValueError("card declined")


def has_stack(entries):
    return ["stack" in entry for entry in entries]


def test_the_stack_is_logged_once_where_it_was_raised(log):
    with (
        pytest.raises(ValueError, match="declined") as raised,
        log.run("w") as run,
        run.node("outer"),
        run.sub("s", "w") as child,
        child.node("charge"),
    ):
        decline()

    entries = entries_of(log)
    assert has_stack(entries) == [False, False, False, False, True]
    assert 'raise ValueError("card declined")' in entries[-1]["stack"]
    assert {entry["error"] for entry in entries} == {"ValueError: card declined"}
    assert (entries[0]["failedSeq"], entries[3]["failedSeq"]) == (2, 1)
    assert vars(raised.value) == {}


@pytest.mark.parametrize(
    ("message", "explicit", "failed_seq"),
    [("gave up", True, 1), ("gave up: card declined", False, 1), ("a bug", False, 0)],
)
def test_a_wrapper_leads_to_the_node_and_a_new_fault_does_not(log, message, explicit, failed_seq):
    with suppress(RuntimeError), log.run("w") as run:
        try:
            with run.node("charge"):
                decline()
        except ValueError as error:
            if explicit:
                raise RuntimeError(message) from error
            raise RuntimeError(message)  # noqa: B904

    record = entries_of(log)[0]
    assert (record["error"], record["failedSeq"]) == (f"RuntimeError: {message}", failed_seq)
    assert "in decline" in record["stack"]


def test_the_same_fault_outside_any_node_is_not_a_nodes(log):
    with suppress(ValueError), log.run("w") as run:
        with suppress(ValueError), run.node("charge"):
            decline()
        decline()
    assert entries_of(log)[0]["failedSeq"] == 0


def test_one_instance_raised_by_each_attempt_leads_to_the_last(log):
    error = ValueError("card declined")
    with suppress(ValueError), log.run("w") as run:
        with suppress(ValueError), run.node("charge"):
            raise error
        with run.node("charge"):
            raise error
    assert (entries_of(log)[0]["failedSeq"], has_stack(entries_of(log))) == (2, [False, True, True])


def test_runs_that_share_an_exception_each_have_its_stack_and_node(log):
    async def wait(shared):
        with suppress(ValueError), log.run("w") as run:
            try:
                with run.node("wait"):
                    await shared
            finally:
                await asyncio.sleep(0)
        return run

    async def main():
        loop = asyncio.get_running_loop()
        shared = loop.create_future()
        loop.call_later(0.01, shared.set_exception, ValueError("connection lost"))
        return await asyncio.gather(wait(shared), wait(shared))

    for run in asyncio.run(main()):
        assert entries_of(log, run)[0]["failedSeq"] == 1
        assert has_stack(entries_of(log, run)) == [False, True]


def test_an_exception_sent_back_by_a_delegate_is_not_logged_again(log):
    with suppress(ValueError), log.run("w") as run, run.delegate("d") as node:
        try:
            with log.run("w", parent=node.context) as child, child.node("charge"):
                decline()
        except ValueError as error:
            sent = pickle.dumps(error)
        raise pickle.loads(sent)
    assert has_stack(entries_of(log)) == [False, False, False, True]


def test_a_group_names_its_members_and_a_huge_text_keeps_its_start(log):
    members = [ValueError("card declined"), ExceptionGroup("inner", [OSError("x" * 5 * 2**20)])]
    with suppress(ExceptionGroup), log.run("w"):
        raise ExceptionGroup("both", members)
    (record,) = entries_of(log)
    assert record["error"].startswith("ExceptionGroup: both (2 sub-exceptions); ValueError: card")
    for text in (record["error"], record["stack"]):
        assert "OSError: xxx" in text
        assert len(text) <= 64_000


def test_a_long_circular_chain_and_a_deep_recursion_are_bounded(log):
    def recurse():
        recurse()

    errors = [ValueError(n) for n in range(5000)]
    for error, cause in zip(errors, errors[1:] + errors[:1], strict=True):
        error.__cause__ = cause
    with log.run("w") as run:
        with suppress(ValueError), run.node("chain"):
            raise errors[0]
        with suppress(RecursionError), run.node("deep"):
            recurse()
    for node in entries_of(log)[1:]:
        assert "left out" in node["stack"]
        assert len(node["stack"]) < 10_000


def test_a_failure_keeps_no_locals_and_reads_no_source_on_the_workflows_thread(log):
    class Large:
        pass

    def work(large):
        decline()

    large = Large()
    reference = weakref.ref(large)
    with log.run("w") as run:
        linecache.clearcache()
        with suppress(ValueError), run.node("n"):
            work(large)
        del large
        gc.collect()
        assert (reference(), linecache.cache) == (None, {})


@pytest.mark.parametrize(
    ("error", "status", "cancelled"),
    [
        (SystemExit(0), "done", None),
        (SystemExit(), "done", None),
        (SystemExit(2), "failed", None),
        (SystemExit("usage"), "failed", None),
        (asyncio.CancelledError(), "failed", True),
        (KeyboardInterrupt(), "failed", True),
    ],
)
def test_exits_and_cancellations(log, error, status, cancelled):
    with pytest.raises(type(error)), log.run("w") as run, run.node("n"):
        raise error
    record, node = entries_of(log)
    assert (record["status"], record.get("cancelled")) == (status, cancelled)
    assert (node["state"], node.get("cancelled")) == (status, cancelled)


def test_a_break_out_of_a_generator_is_done(log):
    def pages(run):
        with run.node("read"):
            yield from range(3)

    with suppress(SystemExit), log.run("w") as run:
        for _ in pages(run):
            break
        sys.exit(0)
    assert (entries_of(log)[0]["status"], entries_of(log)[1]["state"]) == ("done", "done")


def test_failing_without_raising(log):
    with log.run("w") as run:
        with run.sub("s", "w") as child:
            child.fail("out of stock")
        with run.node("charge") as node:
            try:
                decline()
            except ValueError as error:
                node.fail(error)
                run.fail(error)

    record, sub, charge, child = entries_of(log)
    assert (record["status"], record["failedSeq"]) == ("failed", 2)
    assert (sub["state"], sub["error"], child["error"]) == ("failed", *["out of stock"] * 2)
    assert "failedSeq" not in child
    assert "in decline" in charge["stack"]
