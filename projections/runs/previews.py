"""A few labels or params for each listed run, chosen to tell it from its neighbours."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from domain import jsontext
from domain.log.optional_fields import RunDetails
from domain.masking import masked_start

_SHOWN = 3
_CANDIDATES = 40
_LONGEST = 80
_VALUES_READ = 50  # A few more than the candidates, since a null is none.
_CHARACTERS_READ = 16_000

Preview = dict[str, str]


def candidates(run: RunDetails) -> Preview:
    """The run's labels or else the first values in its params, masked, by their paths."""
    given = run.labels or jsontext.exact_value(run.params)
    values = _leaves(masked_start(given, _VALUES_READ, _CHARACTERS_READ), "")
    return {_short(path): _short(value) for path, value in islice(values, _CANDIDATES)}


def choose(runs: Sequence[tuple[str, Preview]]) -> list[Preview]:
    """For each run, pick the candidates that vary most among the runs of its workflow."""
    seen = defaultdict(set)
    for workflow, preview in runs:
        for path, value in preview.items():
            seen[workflow, path].add(value)

    def best(workflow: str, preview: Preview) -> Preview:
        paths = sorted(preview, key=lambda path: -len(seen[workflow, path]))
        return {path: preview[path] for path in paths[:_SHOWN]}

    return [best(*run) for run in runs]


def _leaves(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path or 'params'}[{index}]")
    else:
        yield from ((path or "params", text) for text in jsontext.texts_in(value))


def _short(text: str) -> str:
    """Cut out the middle of a long text, since paths and ids differ most at their ends."""
    return text if len(text) <= _LONGEST else f"{text[:20]}…{text[21 - _LONGEST :]}"
