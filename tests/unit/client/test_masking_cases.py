"""The writer is held to the cases that a client in any language must pass."""

import json
from pathlib import Path

import pytest

from rp_dag_client import LogWriter
from rp_dag_client.secrets import MASK, mask_data
from tests.unit.client.stored import logged

CASES = json.loads((Path(__file__).parents[2] / "fixtures/masking_cases.json").read_bytes())


@pytest.mark.parametrize("name", CASES["secretNames"])
def test_a_name_masks_at_any_depth(name):
    assert logged({"a": [{name: "swordfish", "n": 1}]}) == {"a": [{name: MASK, "n": 1}]}


def test_a_value_loses_its_secret_and_nothing_else():
    results = [case["result"] for case in CASES["masked"]]
    assert [logged(case["input"]) for case in CASES["masked"]] == results
    assert [mask_data(case["input"]) for case in CASES["masked"]] == results


def test_ordinary_values_are_unchanged():
    assert len(CASES["unchanged"]) >= 200
    assert [logged(value) for value in CASES["unchanged"]] == CASES["unchanged"]


@pytest.mark.parametrize("sequence", CASES["sequences"], ids=lambda each: each["about"])
def test_what_a_writer_remembers(sequence):
    log = LogWriter.in_memory()
    for cases in sequence["runs"]:
        with log.run("w") as run:
            for case in cases:
                with run.node("n", case["input"]):
                    pass
        stored = [node["input"] for node in log.runs[-1]["nodes"]]
        assert stored == [case["result"] for case in cases]
