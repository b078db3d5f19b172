from hypothesis import given
from hypothesis import strategies as st

from domain.log.failures.error_text import ErrorMatch
from domain.log.tree.cause import NO_NODE, Cause, Failure, NodeStart, find_cause

SAME, WRAPS, NONE = ErrorMatch.SAME, ErrorMatch.WRAPS, ErrorMatch.NONE


def failed(seq, match=NONE, during=None, kind="OSError", state="failed"):
    """Unless `during` says otherwise, nodes run one after another."""
    started, ended = during or (seq * 10, seq * 10 + 5)
    return Failure(seq, f"step-{seq}", state, started, ended, kind, match)


def cause_of(*failures, stated=None, last=None, bare_group=False, retried=()):
    final = last or max(NodeStart(failure.seq, failure.started_at) for failure in failures)
    return find_cause(failures, stated, final, bare_group, lambda _: retried)


def test_the_runtimes_word_beats_a_matching_error():
    assert cause_of(failed(1), failed(2, SAME), stated=1) == Cause(1, "stated", frozenset([1]))
    assert cause_of(failed(1, SAME), stated=0) == Cause(None, "stated")


def test_a_match_is_only_inferred_where_the_stated_node_is_lost():
    assert cause_of(failed(1, SAME), stated=9)[:2] == (1, "inferred")


def test_the_closest_match_wins_and_then_the_last_attempt():
    assert cause_of(failed(1, SAME), failed(2, WRAPS))[:2] == (1, "matched")
    assert cause_of(failed(1, SAME), failed(2, SAME)) == Cause(2, "matched", frozenset([2]))


def test_of_parallel_failures_the_first_to_fail_is_the_cause_and_none_is_handled():
    cause = cause_of(failed(1, SAME, (0, 9)), failed(2, SAME, (1, 4)), failed(3, SAME, (2, 6)))
    assert cause == Cause(2, "matched", frozenset([1, 2, 3]))


def test_a_node_that_was_stopped_in_the_same_millisecond_is_not_the_cause():
    stopped = failed(1, during=(0, 5), kind="AbortError")
    assert cause_of(stopped, failed(2, during=(0, 5)))[:2] == (2, "inferred")


def test_a_failure_that_later_work_followed_is_not_the_cause():
    went_on = NodeStart(2, 100)
    assert cause_of(failed(1), last=went_on) == NO_NODE
    assert cause_of(failed(1, SAME), last=went_on, retried=[1]) == NO_NODE


def test_a_bare_group_names_no_cause_and_excuses_only_what_was_retried():
    cause = cause_of(failed(1), failed(2), last=NodeStart(3, 100), bare_group=True, retried=[1])
    assert cause == Cause(None, None, frozenset([2]))


@given(st.data())
def test_the_order_of_the_failures_changes_nothing(data):
    times = st.tuples(st.integers(0, 9), st.integers(0, 9)).map(sorted)
    drawn = data.draw(st.lists(st.tuples(st.sampled_from(ErrorMatch), times), min_size=1))
    failures = [failed(seq, *each) for seq, each in enumerate(drawn, 1)]
    cause = cause_of(*failures)
    assert cause == cause_of(*data.draw(st.permutations(failures)))
    assert cause.seq is None or cause.seq in cause.unhandled
