"""A node that only hands work to another process, and closes."""

from tests.support.callers import run_path
from tests.support.entries import T0, node, run, sub


def test_its_row_and_why_follow_the_child_from_before_its_start_to_its_failure(api):
    def seen():
        why = api.get(run_path("r", "/why"))
        child = api.get(run_path("r", "/tree"))["rows"][1]["derived"]["handedOff"]
        assert (why["outcome"], why["path"][0]["derived"]["handedOff"]) == ("done", child)
        return child["status"], child["endedAt"], [row["node"] for row in why["path"]], why["error"]

    later = T0 + 60_000
    api.store(run("r"), node("r", 1, "failed", error="survived"), sub("r", 2, "c", node="send"))
    assert seen() == (None, None, ["send"], None)
    api.store(run("c", "running", later))
    assert seen() == ("running", None, ["send"], None)
    api.store(node("c", 1, "running", later, node="resize"))
    assert seen() == ("running", None, ["send", "resize"], None)
    api.store(
        run("c", "failed", later, error="boom"),
        node("c", 1, "failed", later, node="resize", error="boom"),
        node("c", 2, "failed", later + 20, node="clean up", error="no such file"),
    )
    assert seen() == ("failed", later + 500, ["send", "resize"], "boom")
    assert "handled" not in api.get(run_path("c", "/why"))["execution"]["derived"]
