import json
import tracemalloc

import msgspec
import pytest

from domain.log.failures.error_groups import error_group_of, node_kind
from domain.log.failures.error_pattern import MAX_PATTERN_LENGTH, pattern_of
from domain.log.failures.error_text import MAX_ERROR_LENGTH, ErrorMatch, match, read_error

HUGE = 16_000_000


def read(error):
    return read_error(msgspec.Raw(json.dumps(error).encode()))


def test_an_object_is_read_without_its_members_names():
    error = {"at": [1.50, True, None], "error": {"name": "E", "message": "", "msg": 'a "b": c'}}
    assert read(error) == ('1.5\ntrue\nE\n\na "b": c', "E", 'a "b": c', "")


@pytest.mark.parametrize("error", [None, "", " ", {}, [], {"message": None}])
def test_an_error_may_say_nothing(error):
    assert read(error) is None


@pytest.mark.parametrize("padding", range(12))
def test_a_long_text_may_be_cut_inside_an_escape(padding):
    assert read("x" * padding + "😀" * 50_000).whole.startswith("x" * padding + "😀" * 40_000)


@pytest.mark.parametrize(
    ("outer", "inner", "is_quoted"),
    [
        ("failed: timeout", "timeout", True),
        ("timeouts, a timeout later (timeout)", "timeout", True),
        ("the timeout is wrong", "timeout", False),
        ("no row 12 and no row 1, sorry", "no row 1", True),
        ("no row 12", "no row 1", False),
        ("no file a.csv", "no file a", False),
    ],
)
def test_one_error_quotes_another_only_in_whole_words(outer, inner, is_quoted):
    assert match(read(outer), read(inner)) == (ErrorMatch.WRAPS if is_quoted else ErrorMatch.NONE)


def with_peak_memory(function, argument):
    tracemalloc.start()
    try:
        return function(argument), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "item", "end", "message"),
    [
        ('"', "a ", '"', "a a"),
        ("[", "1,", "1]", "1\n1"),
        ('{"rows":[', "[],", '[]],"message":"no"}', "no"),
        ("{", '"a":1,', '"message":"no"}', "no"),
        ('{"error":' * 250 + "[", "1,", "1]" + "}" * 250, "1\n1"),
    ],
    ids=["text", "list", "empty lists", "flat", "deep"],
)
def test_a_huge_error_is_read_without_being_built(start, item, end, message):
    raw = msgspec.Raw((start + item * (HUGE // len(item)) + end).encode())
    error, peak = with_peak_memory(read_error, raw)
    assert error.message.startswith(message)
    assert len(error.whole) <= MAX_ERROR_LENGTH
    assert peak < 40_000_000
    assert len(error_group_of("w", "n", error).pattern) <= MAX_PATTERN_LENGTH


@pytest.mark.slow
@pytest.mark.parametrize("function", [pattern_of, node_kind])
@pytest.mark.parametrize(
    "piece", ["a", "a1", "a.", "'", ' "a', "„a b c ", "Command '", "Key (a)=(", "\n  a [type=a"]
)
def test_only_part_of_a_huge_text_is_read(function, piece):
    text = "1 validation error for " + piece * (HUGE // len(piece))
    result, peak = with_peak_memory(function, text)
    assert len(result) <= 1000
    assert peak < 4_000_000
