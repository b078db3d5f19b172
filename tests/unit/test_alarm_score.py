"""What the benchmark of alarms counts as found, missed and false."""

import pytest

from bench.alarm_month import HOUR, MINUTE, Incident
from bench.alarms import Score

OUTAGE = Incident("old error", ("a",), HOUR, 2 * HOUR)


@pytest.mark.parametrize(
    ("lists", "listed_after", "false_at"),
    [
        ({61: "", 62: "failing a", 90: "failing a", 200: "failing a"}, 2, []),
        ({61: "new_error a", 65: "failing a"}, 5, []),
        ({61: "new_error a"}, None, []),
        ({125: "failing a"}, None, []),
        ({62: "failing a", 70: "", 80: "failing a"}, 2, [80]),
        ({10: "failing a", 20: "failing a", 30: "", 200: "failing a"}, None, [10, 200]),
        ({62: "failing b", 63: "overdue a"}, None, [62, 63]),
    ],
)
def test_a_problem_needs_a_cause_and_may_come_only_once_for_it(lists, listed_after, false_at):
    score = Score([OUTAGE])
    for minute, text in lists.items():
        problem = dict(zip(("kind", "workflow"), text.split(), strict=False), message="")
        score.see(minute * MINUTE, [problem] if text else [])
    assert score.listed_after.get(OUTAGE) == (listed_after and listed_after * MINUTE)
    assert [alarm.at / MINUTE for alarm in score.false_alarms] == false_at
