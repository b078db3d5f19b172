import msgspec
import pytest

from domain.triggers import changes
from rp_dag.cli.changes import field_change


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ({"a": 1, "b": 1}, {"b": True, "a": 1.0}, "params.b: 1 → true"),
        ({"a": 1}, {"a": "1"}, 'params.a: 1 → "1"'),
        ({"a": None}, {"b.c": 2}, 'params.a: null → none; params["b.c"]: none → 2'),
        ({"a": {"b": [1, 2]}}, {"a": {"b": [1, 3]}}, "params.a.b[1]: 2 → 3"),
        ({"a": [1, 2]}, {"a": [2]}, "params.a: [1, 2] → [2]"),
        (None, {"a": 1}, 'params: none → {"a": 1}'),
        ({"a": "x" * 99 + "1"}, {"a": "x" * 99 + "2"}, f'params.a: …{"x" * 15}1" → …{"x" * 15}2"'),
    ],
)
def test_a_change_shows_what_differs(before, after, shown):
    change = msgspec.to_builtins(changes.field_change("params", before, after))
    assert field_change(change, "updated", 60) == shown


def test_members_keep_their_digits_and_lose_needless_escapes():
    before = msgspec.Raw(rb'{"n":0.10000000000000001,"same":1,"t":"\u00e9"}')
    change = changes.field_change("params", before, msgspec.Raw(b'{"n":0.1,"same":1.0}'))
    assert [(each.before, each.after) for each in change.members] == [
        ("0.10000000000000001", "0.1"),
        ('"é"', None),
    ]
    assert change.unchanged_keys == 1
