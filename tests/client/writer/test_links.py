"""Runs that span processes: delegation, forks, and chains of events."""

from types import SimpleNamespace

import pytest

from tests.support.callers import SCRIPT, run_path


def test_a_child_in_another_process_joins_a_parent_that_did_not_wait(api, log, logged, program):
    with log.run(SCRIPT, id="a:b é") as run, run.delegate("resize: ü", {"width": 3}) as node:
        pass
    assert len(logged.rows(run)) == 1
    program(
        """
        with LogWriter().run("child", parent=sys.argv[1]) as run, run.node("scale"):
            pass
        """,
        node.context,
    )

    assert [(r["node"], r["kind"], r["depth"]) for r in logged.rows(run)] == [
        ("resize: ü", "sub", 0),
        ("scale", "node", 1),
    ]
    child = api.tree(run.id)["executions"][1]
    assert (child["parentExecutionId"], child["parentNode"]) == ("a:b é", "resize: ü")
    assert node.context.isascii()
    assert len(node.context) < 100


def test_a_parent_that_is_no_context_is_reported(log, logged, caplog):
    with log.run(SCRIPT, parent="nonsense") as run:
        pass
    assert not logged.get(run).get("parentExecutionId")
    assert "without a parent" in caplog.text


def test_forked_children_log_every_node_on_their_parents_run(api, program):
    program("""
        log = LogWriter()
        with log.run("w", id="forked") as run:
            with run.node("around") as around:
                children = []
                for child in range(3):
                    if not (pid := os.fork()):
                        for n in range(200):
                            with run.node(f"{child}-{n}"):
                                pass
                        sys.exit(3)  # Through the parent's node and run, which it must not close.
                    children.append(pid)
                for n in range(200):
                    with run.node(f"parent-{n}"):
                        pass
                log.flush()
                for pid in children:
                    os.waitpid(pid, 0)
                assert Client().run("forked")["status"] == "running"
    """)
    rows = api.tree("forked")["rows"]
    assert [(row["seq"], row["state"]) for row in rows] == [(n, "done") for n in range(1, 802)]
    assert len({row["node"] for row in rows}) == api.get(run_path("forked"))["nodeCount"] == 801


@pytest.mark.slow
def test_a_fork_among_too_many_runs_shares_the_current_and_reports_the_rest(api, program):
    errors = program("""
        import contextvars
        log = LogWriter()
        with log.run("w", id="current") as current:
            others = [log.run("w", id=f"r{n}") for n in range(70)]
            for other in others:
                contextvars.Context().run(other.__enter__)
            if not (pid := os.fork()):
                with current.node("kept"), others[0].node("refused"):
                    pass
                sys.exit()
            os.waitpid(pid, 0)
    """)
    assert [row["node"] for row in api.tree("current")["rows"]] == ["kept"]
    assert api.tree("r0")["rows"] == []
    assert "not shared with this forked process" in errors


def test_an_event_names_its_cause_and_children_carry_the_hops_on(log, logged):
    def event(headers):
        return SimpleNamespace(topic="order.paid", headers=headers)

    with log.run(SCRIPT, id="first é", event=event(None)) as first:
        headers = {name.lower(): value for name, value in first.headers().items()}
    with (
        log.run(SCRIPT, event=event(headers)) as second,
        second.sub("s", SCRIPT) as child,
        child.delegate("d") as node,
    ):
        remote = log.run(SCRIPT, parent=node.context)

    assert logged.get(first)["cause"] == {"topic": "order.paid"}
    cause = {"topic": "order.paid", "executionId": "first é", "hops": 1}
    assert logged.get(second)["cause"] == cause
    assert remote.headers() == {"Rp-Dag-Execution-Id": remote.id, "Rp-Dag-Hops": "2"}
