"""From an exception in a workflow to the service's answer on why it failed."""

import asyncio

import pytest
from hypothesis import given, settings

from tests.support.callers import SCRIPT, run_path
from tests.support.workflows import Interpreter, origins, programs


def test_why_ends_on_the_node_that_raised_in_generated_workflows(api, log, logged):
    @settings(max_examples=150)
    @given(programs)
    def check(program):
        try:
            with log.run(SCRIPT) as run:
                asyncio.run(Interpreter().run(("steps", [("catch", program), program]), run))
        except Exception as error:
            truth = origins(error)
        else:
            return
        answer, named = logged.get(run, "/why"), None
        if answer["path"]:
            last = answer["path"][-1]
            node = api.get(run_path(last["executionId"], f"/nodes/{last['seq']}"))
            named = node.get("result") or node["node"]
        assert named in truth
        assert answer["basis"] == "stated"
        assert "in _attempt" in answer["stack"] or "in run" in answer["stack"]

    check()


def test_the_error_filter_finds_a_groups_member_and_the_others_are_cancelled(api, log, logged):
    async def work(run, name, fails):
        with run.node(name):
            await asyncio.sleep(0 if fails else 60)
            raise ValueError("card declined")

    async def parallel(run):
        async with asyncio.TaskGroup() as tasks:
            for name in "abc":
                tasks.create_task(work(run, name, name == "b"))

    with pytest.raises(ExceptionGroup), log.run(SCRIPT) as run:
        asyncio.run(parallel(run))

    assert [row.get("cancelled") for row in logged.rows(run)] == [True, None, True]
    assert logged.get(run)["failedSeq"] == 2
    assert [r["id"] for r in api.get("/v1/executions", error="card declined")["items"]] == [run.id]


def test_labels_past_a_limit_do_not_void_the_rest(api, log, logged, caplog):
    labels = {"order": 48213, "n" * 65: "x", "long": "é" * 300, "gone": "x", "half": "\ud83d"}
    with log.run(SCRIPT, labels=labels) as run:
        assert logged.get(run)["labels"]["order"] == "48213"
        run.label(gone=None, paid=True)
        assert logged.get(run)["labels"]["paid"] == "true"
    run.label({f"more{n}": n for n in range(20)})

    record = logged.get(run)
    assert (record["status"], len(record["labels"])) == ("done", 16)
    assert "gone" not in record["labels"]
    for label in ("order=48213", "more0=0"):
        assert [r["id"] for r in api.get("/v1/executions", label=label)["items"]] == [run.id]
    assert "at most 16" in caplog.text
