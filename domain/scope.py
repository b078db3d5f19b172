"""Which workflows' runs, and which owners' triggers, a token reaches."""

from typing import NamedTuple


class Scope(NamedTuple):
    """None means all, and an empty set means none."""

    workflows: frozenset[str] | None = None  # Patterns, in which * stands for any text.
    owners: frozenset[str] | None = None

    def has_workflow(self, workflow: str) -> bool:
        return self.workflows is None or any(_matches(own, workflow) for own in self.workflows)

    def has_owner(self, owner: str | None) -> bool:
        return self.owners is None or owner in self.owners

    def union(self, other: "Scope") -> "Scope":
        return Scope(
            *(None if a is None or b is None else a | b for a, b in zip(self, other, strict=True))
        )

    def intersection(self, other: "Scope") -> "Scope":
        """It errs towards less: of two patterns that only overlap, neither is kept."""
        workflows, owners = (
            b if a is None else a if b is None else a | b for a, b in zip(self, other, strict=True)
        )
        return Scope(
            workflows
            and frozenset(filter(other.has_workflow, filter(self.has_workflow, workflows))),
            owners and frozenset(filter(other.has_owner, filter(self.has_owner, owners))),
        )

    def covers(self, other: "Scope") -> bool:
        tests = (self.has_workflow, self.has_owner)
        return all(
            own is None or (theirs is not None and all(map(has, theirs)))
            for own, theirs, has in zip(self, other, tests, strict=True)
        )


UNSCOPED = Scope()
NOTHING = Scope(frozenset(), frozenset())


def _matches(pattern: str, name: str) -> bool:
    """Not fnmatch, since `?` and `[` are ordinary characters in a workflow's name."""
    first, *rest = pattern.split("*")
    if not rest or not name.startswith(first):
        return name == pattern
    position = len(first)
    for part in rest[:-1]:
        if (found := name.find(part, position)) < 0:
            return False
        position = found + len(part)
    return name[position:].endswith(rest[-1])
