import pytest

from domain.triggers.rollout import SavedEdit, rollout
from domain.triggers.runtime_report import Reason, RuntimeReport, ShownRuntime, losses

EDIT = SavedEdit(2, frozenset({"old", "new"}), frozenset({"new"}))


def runtime(name, revision, *codes, scripts=None):
    reasons = [Reason(code, code) for code in codes]
    return ShownRuntime(
        revision, scripts=scripts, name=name, state="current", last_heard_at=0, reasons=reasons
    )


@pytest.mark.parametrize(
    ("listed", "state", "said"),
    [
        ([], "unknown", "No runtime is listed"),
        ([runtime("a", 2, scripts=["old"])], "unserved", "No listed runtime can run 'new'."),
        (
            [runtime("a", 2, "old_revision", scripts=["new"])],
            "live",
            "live on every listed runtime (1).",
        ),
        ([runtime("a", 2, scripts=["new"]), runtime("b", 1, scripts=[])], "live", "run it (1)."),
        ([runtime("a", 2, scripts=["new"]), runtime("b", 2)], "live", "every listed runtime (2)."),
        ([runtime("a", 2)], "unconfirmed", "No runtime names 'new' among its scripts"),
        ([runtime("a", 2), runtime("b", 1, scripts=["old"])], "waiting", "1 of 2 runtimes has"),
        ([runtime("a", 9, "diverged"), runtime("b", None)], "waiting", "revision 2: a, b."),
        ([runtime(str(n), 1) for n in range(7)], "waiting", "3, 4 and 2 more."),
        ([runtime("a", 2, "bus_down", scripts=["new"])], "live", "But a may not be firing."),
    ],
)
def test_an_edit_is_live_once_every_runtime_that_it_concerns_holds_it(listed, state, said):
    verdict = rollout(EDIT, 3, listed, partial=False)
    assert (verdict.state, said in verdict.message) == (state, True), verdict.message


def test_an_edit_without_a_revision_is_the_latest_and_a_full_list_is_a_doubt():
    verdict = rollout(SavedEdit(), 3, [runtime("a", 3)], partial=True)
    assert (verdict.revision, verdict.state) == (3, "live")
    assert verdict.message.endswith("some runtimes may be missing.")


def test_a_loss_names_a_trigger_by_its_id_only_if_it_has_no_name():
    report = RuntimeReport(1, held_back={"A": 1, "B": 2}, dropped_events=0, dropped_entries=1)
    assert [loss.message for loss in losses(report, True, {"A": "nightly"})] == [
        "held back 1 event of nightly, 2 events of B",
        "dropped 1 log entry",
        "its report was cut",
    ]
