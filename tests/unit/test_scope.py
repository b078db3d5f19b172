"""What a token's scope reaches."""

import re
from random import Random

from domain.scope import UNSCOPED, Scope


def test_no_claim_allows_everything_and_an_empty_one_nothing():
    nothing = Scope(frozenset(), frozenset())
    assert (UNSCOPED.has_workflow("a.js"), UNSCOPED.has_owner(None)) == (True, True)
    assert (nothing.has_workflow("a.js"), nothing.has_owner(None)) == (False, False)


def test_only_a_star_is_special_in_a_pattern():
    rng = Random(1)
    for _ in range(5000):
        pattern, name = ("".join(rng.choices("ab/?[**", k=rng.randrange(6))) for _ in range(2))
        expected = re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name)
        assert Scope(frozenset([pattern])).has_workflow(name) == bool(expected), (pattern, name)
