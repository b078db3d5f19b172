"""Adding and limiting scopes never reaches a workflow or an owner that it should not."""

import random
from itertools import product

from domain.scope import Scope

NAMES = ["".join(letters) for n in range(4) for letters in product("ab", repeat=n)]


def some_scope(rng):
    patterns = ["".join(rng.choices("ab*", k=rng.randint(1, 3))) for _ in range(rng.randint(0, 3))]
    owners = rng.sample(NAMES[:4], rng.randint(0, 3))
    return Scope(*(None if rng.random() < 0.2 else frozenset(own) for own in (patterns, owners)))


def reached(scope):
    tests = {"workflow": scope.has_workflow, "owner": scope.has_owner}
    return {(kind, name) for kind, has in tests.items() for name in NAMES if has(name)}


def test_union_intersection_and_covers_agree_with_the_names_reached():
    rng = random.Random(1)
    for _ in range(500):
        a, b = some_scope(rng), some_scope(rng)
        assert reached(a.union(b)) == reached(a) | reached(b)
        assert reached(a.intersection(b)) <= reached(a) & reached(b)
        assert a.union(b).covers(a)
        if a.covers(b):
            assert reached(a.intersection(b)) == reached(b)
