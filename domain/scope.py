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


UNSCOPED = Scope()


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
