"""What was masked in an entry stays masked, even after its run has forgotten that secret."""

from base64 import b64encode

import pytest
from msgspec.structs import replace

from rp_dag_client._shared.secrets import NameRule
from rp_dag_client._writer import rendering
from rp_dag_client._writer.entries import NodeEntry
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.rendering import Renderer
from rp_dag_client._writer.secret_memory import MAX_REMEMBERED, SecretMemory
from rp_dag_client._writer.values import freeze

SECRET, PIN, LATER = "made-up-middle", 47114711, "made-up-later"
QUOTES = [f"{SECRET} was refused", f"{SECRET[:11]}...", b64encode(SECRET.encode()).decode(), PIN]


class QuotingRun:
    """A run whose node `a` has been sent with its secrets masked, and which then forgets them."""

    def __init__(self, ended_at):
        self.masker, self.renderer = Masker(NameRule()), Renderer(None)
        self._learn("first", MAX_REMEMBERED // 2)
        freeze({"password": SECRET, "passcode": PIN}, self.masker)
        input = freeze([*QUOTES, LATER], self.masker)
        self.entry = NodeEntry(1, f"try {SECRET}", "node", "running", 0, ended_at, input=input)
        self.first = self.render("a", self.entry).values["a"]
        assert self.first.count(b"<redacted>") == len(QUOTES) + 1
        self._learn("next", MAX_REMEMBERED)
        assert SECRET not in self.masker.memory.known()

    def render(self, key, entry=None):
        entry = entry or NodeEntry(2, "other", "node", "done", 0, 1)
        return self.renderer.render({key: (entry, self.masker)})

    def _learn(self, name, count):
        for n in range(count):
            self.masker.memory.remember(f"{name}-value-{n:04}")


def test_a_rewrite_for_a_new_secret_shows_no_old_one():
    run = QuotingRun(ended_at=1)
    run.masker.memory.remember(LATER)
    again = run.renderer.render(run.render("b").earlier).values["a"]
    assert again == run.first.replace(LATER.encode(), b"<redacted>")


@pytest.mark.parametrize("ended_at", [None, 1], ids=["it closes late", "the cache lost it"])
def test_an_entry_that_is_no_longer_held_shows_none_when_it_is_sent_again(monkeypatch, ended_at):
    monkeypatch.setattr(rendering, "MAX_ENTRIES", 1)
    run = QuotingRun(ended_at)
    run.render("b")
    if ended_at is None:
        run.renderer.note_all_committed()
    assert run.render("a", replace(run.entry)).values["a"] == run.first


def test_another_runs_secret_stays_masked_after_the_writer_has_forgotten_it():
    shared, renderer = SecretMemory(), Renderer(None)
    other, masker = Masker(NameRule(), shared), Masker(NameRule(), shared)
    entry = NodeEntry(1, "n", "node", "running", 0, None, input=freeze(SECRET))
    for n in range(2 * MAX_REMEMBERED):
        other.memory.remember(SECRET if n == MAX_REMEMBERED // 2 else f"value-{n:04}")
        if n == MAX_REMEMBERED // 2:
            first = renderer.render({"a": (entry, masker)}).values["a"]
    assert SECRET not in shared.known()
    assert b"<redacted>" in first
    assert renderer.render({"a": (entry, masker)}).values["a"] == first


def test_nothing_is_kept_of_an_entry_that_cannot_be_sent_again(monkeypatch):
    monkeypatch.setattr(rendering, "MAX_ENTRIES", 1)
    run = QuotingRun(ended_at=1)
    run.render("b")
    run.renderer.note_all_committed()
    assert run.renderer._trees[run.masker].second_pass.masked == {}
