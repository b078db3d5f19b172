"""The rule that names the cause of a delay, on generated runs."""

import random
from itertools import product

import pytest

from bench.delays import CAUSES, DEPTHS, Simulation, Stage, trial
from domain.log.delay import cause_of_delay, usual_of_counts


@pytest.mark.parametrize("planted", CAUSES)
def test_the_planted_cause_is_named_and_the_counts_alone_name_no_other(planted):
    for width, depth in product((3, 10), DEPTHS):
        other, kept, counts = trial(planted, width, depth, seed=0).verdicts()
        assert (other, kept) == ("right", "right"), (width, depth)
        assert counts != "wrong", (width, depth)


def profile(*plan):
    return Simulation(list(plan), random.Random(0), 0.0, "r", 0).profile()


def test_no_step_is_blamed_if_those_beside_it_are_as_late():
    usual, slow = (profile(Stage("a", ms, 5, 5, is_mixed=True)) for ms in (200, 2000))
    assert cause_of_delay(slow, usual) is None


def test_more_calls_that_run_in_parallel_cost_nothing():
    usual, slow = profile(Stage("a", 200, 3, 3)), profile(Stage("a", 200, 30, 30, pause_ms=900))
    assert cause_of_delay(slow, usual).kind == "outside_steps"


def test_a_call_that_is_always_the_long_one_is_no_straggler():
    uneven = Stage("a", 100, 10, 10, straggler_ms=2000)
    usual, slow = profile(uneven, Stage("b", 10)), profile(uneven, Stage("b", 1500))
    assert cause_of_delay(slow, usual)[::2] == ("slower_step", [(None, "b")])


def test_lost_nodes_are_not_taken_for_time_outside_any_step():
    usual, slow = profile(Stage("a", 200)), profile(Stage("a", 200, pause_ms=900))
    assert cause_of_delay(slow._replace(is_complete=False), usual) is None


def test_without_counts_of_its_steps_a_run_is_its_own_baseline():
    run = profile(Stage("a", 200, 4), Stage("b", 200, 4))
    assert cause_of_delay(run, usual_of_counts(run, 900, {})) is None
