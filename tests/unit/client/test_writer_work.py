"""What the writer does for an entry does not grow with what came before it."""

import random
import sys
from hashlib import sha256
from itertools import count

from rp_dag_client._shared.secrets import NameRule
from rp_dag_client._shared.text import CUT
from rp_dag_client._writer import sent_entries
from rp_dag_client._writer.entries import Line, NodeEntry
from rp_dag_client._writer.known_secrets import KnownSecret, KnownSecrets
from rp_dag_client._writer.masking import Masker
from rp_dag_client._writer.rendering import Renderer
from rp_dag_client._writer.secret_memory import SecretMemory
from rp_dag_client._writer.sent_entries import SentEntries
from rp_dag_client._writer.values import encode, freeze


def calls_in(function):
    """How many functions it calls, built-in ones too. Unlike a time, that is the same anywhere."""
    calls = count()
    sys.setprofile(lambda _frame, event, _arg: event.endswith("call") and next(calls))
    try:
        function()
    finally:
        sys.setprofile(None)
    return next(calls)


def node(seq, masker, input=None, line="ok"):
    logs = [Line(0, "INFO", "shop", freeze(line, masker))]
    return NodeEntry(seq, "n", "node", "done", 0, 1, input=freeze(input, masker), logs=logs), masker


def token(seq):
    return "tok_" + sha256(b"%d" % seq).hexdigest()[:32]


class Steps:
    """One run, whose steps each have a new token and a line, and are rendered ten at a time."""

    def __init__(self, line):
        self._line, self._seqs = line, count(1)
        self._masker, self._renderer = Masker(NameRule(())), Renderer(None)

    def log(self, steps):
        for _ in range(steps // 10):
            batch = {
                str(n): node(n, self._masker, {"access_token": token(n)}, self._line.format(n))
                for _, n in zip(range(10), self._seqs, strict=False)
            }
            values, earlier, _ = self._renderer.render(batch)
            assert (len(values), earlier) == (10, {})


def test_a_step_with_a_new_secret_and_dots_costs_the_same_late_in_its_run():
    steps = Steps("Fetching token {} of the list...")
    steps.log(700)  # By now the run remembers as many secrets as it ever will.
    early = calls_in(lambda: steps.log(380))
    steps.log(1500)
    assert calls_in(lambda: steps.log(380)) < 1.15 * early


def test_a_run_costs_the_same_after_many_runs_with_secrets():
    shared, renderer, seqs = SecretMemory(), Renderer(None), count(1)

    def runs(how_many):
        for _, n in zip(range(how_many), seqs, strict=False):
            renderer.render({str(n): node(1, Masker(NameRule(), shared), {"token": token(n)})})

    runs(700)
    early = calls_in(lambda: runs(256))
    runs(1024)
    assert calls_in(lambda: runs(256)) < 1.15 * early


def test_dots_in_a_line_cost_little():
    plain, dotted = Steps("Fetching"), Steps("Fetching...")
    plain.log(300)
    dotted.log(300)
    assert calls_in(lambda: dotted.log(100)) < 1.5 * calls_in(lambda: plain.log(100))


def test_a_search_costs_the_same_among_many_secrets():
    def cost(known):
        secrets = KnownSecrets(KnownSecret(token(n)) for n in range(known))
        text = f"tok_ was {token(7)}, or {token(8)[:12]}... or ...{token(9)[-9:]}"
        assert secrets.mask(text) == "tok_ was <redacted>, or <redacted>... or ...<redacted>"
        return calls_in(lambda: secrets.mask(text))

    assert cost(2000) < 1.2 * cost(100)


def test_an_entry_costs_the_same_among_many_open_runs():
    def cost(runs):
        renderer, maskers = Renderer(None), [Masker(NameRule(())) for _ in range(runs)]
        renderer.render({str(n): node(1, masker) for n, masker in enumerate(maskers)})
        return calls_in(lambda: renderer.render({"next": node(2, maskers[0])}))

    assert cost(1000) == cost(2)


def test_an_early_entry_is_rewritten_after_many_other_secrets():
    masker, renderer, secret = Masker(NameRule(())), Renderer(None), "made up/'4711-abcdef"
    quotes = [secret, secret.encode(), "made%20up%2F%274711-abcdef", "made up/...", "...1-abcdef"]
    renderer.render({f"quote {n}": node(n, masker, each) for n, each in enumerate(quotes)})
    for seq in range(20):
        renderer.render({str(seq): node(seq, masker, {"token": token(seq), "rows": "x" * 9000})})
    earlier = renderer.render({"last": node(99, masker, {"password": secret})}).earlier
    assert len(earlier) == len(quotes)
    assert all(b"<redacted>" in value for value in renderer.render(earlier).values.values())


def test_filters_hide_no_entry_that_a_plain_search_finds(monkeypatch):
    monkeypatch.setattr(sent_entries, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(sent_entries, "_SEARCHES_BEFORE_A_FILTER", 1)
    chance, sent, texts, found = random.Random(1), SentEntries(), {}, 0
    secrets = ["".join(chance.choices("abcdefg12 /é.", k=chance.randint(2, 24))) for _ in range(40)]
    for _ in range(300):
        secret, key = chance.choice(secrets), str(chance.randrange(60))
        form, at = chance.choice(sorted(KnownSecret(secret).forms)), chance.randint(1, 14)
        gap = chance.choice(["...", CUT])
        quote = chance.choice([form, form[:at] + gap, gap + form[-at:]])
        texts[key] = chance.choice(["", "x", "x "]) + quote + chance.choice(["", "x", " x"])
        sent.add(key, None, encode(texts[key]))
        new = [KnownSecret(chance.choice(secrets))]
        expected = {key for key, text in texts.items() if KnownSecrets(new).mask(text) != text}
        assert {key for key, _ in sent.holding(new)} == expected
        found += len(expected)
    assert found > 100
