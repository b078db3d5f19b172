import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.error_patterns import grouping_accuracy
from domain.log.failures.error_pattern import MAX_PATTERN_LENGTH, pattern_of

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("order ord-48213 is not in /srv/orders", "order <*> is not in <*>"),
        ("connect ECONNREFUSED 10.0.0.7:5432", "connect ECONNREFUSED <*>"),
        ("java.io.IOException: Broken pipe", "java.io.IOException: Broken pipe"),
        ("S3UploadError: gave up after 3 attempts", "S3UploadError: gave up after <*> attempt(s)"),
        ("denied: user=alice role=admin", "denied: user=<*> role=<*>"),
        ("\x1b[31mfailed\x1b[0m\n  badly", "failed badly"),
        ("订单48213不存在", "订单<*>不存在"),
        ("", ""),
    ],
)
def test_a_pattern_is_readable(text, pattern):
    assert pattern_of(text) == pattern


@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("no answer from {}", ["api.example.com", "Mail.Example.org", "10.1.2.3:80", "db-7"]),
        ("getaddrinfo ENOTFOUND {}", ["redis", "api.example.com"]),
        ("expired on {}", ["Mon Jan 5 10:00:00 UTC 2026", "Friday, 1 May 2026", "2026-01-05"]),
        ("文件'{}'不存在", ["a.csv", "report", "报告"]),
        ("ファイル「{}」がありません", ["a.csv", "売上"]),
        ("key {} was refused", ["sk-123", "<redacted>"]),
        ("closed in {}", ["March", "December"]),
        ("timed out after {}", ["30s", "1 second", "250 ms", "2 minutes 5 seconds"]),
        ("sent {} of it", ["12 bytes", "1200 bytes (1.2 KB)"]),
        ("skipped {}", ["1 row", "20 rows"]),
        ("no commit {}", ["deadbeef", "9f3c2b1", "abcdef"]),
        ("cannot mail {}", ["ann@example.com", "<bob@localhost>"]),
        ("missing fields: {}", ["name", "sku, price", "sku, price and size"]),
        ("cannot ship {} today", ["[]", "[tea]", "['tea', 'green tea']", "[1, 2, 3]"]),
        ("rejected {}", ['[{"id": 1}]', '[{"id": 1}, {"id": 2}, {"id": 3}]']),
        ("failed: {}", ["row 1 is bad", "row 1 is bad; row 7 is bad; row 9 is bad"]),
        ("ValueError: {} is not in list", ["'alice'", "'Bob Stone'", '"O\'Brien"', "'7'"]),
        ("KeyError: {}", ["'ord-1'", "'ord-2'"]),
        ("invalid user {} from 10.0.0.1", ["admin", "test9"]),
        ("Key (email)=({}) already exists.", ["ann", "Bob Stone"]),
        ("login failed: rhost={} port=22", ["", "gateway", "a,b"]),
        ("no lock: owner={}, tries=2", ["null", "Worker{17}", "Worker(17)", "Worker[17]"]),
        ("shut on {}", ["Tue", "Tues", "Thursday", "SEPT", "Jun", "JULY"]),
        ("cannot reach {}", ["redis:6379", "db:5432"]),
    ],
)
def test_one_fault_has_one_pattern(template, values):
    assert len({pattern_of(template.format(value)) for value in values}) == 1


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("connect {} 10.0.0.7:5432", ["ECONNREFUSED", "ETIMEDOUT"]),
        ("failed [{}]", ["ECONNREFUSED", "ETIMEDOUT"]),
        ("failed code={}", ["ECONNREFUSED", "ETIMEDOUT"]),
        ("{}: no", ["java.io.IOException", "java.io.EOFException", "Http2Error", "S3Error"]),
        ("psycopg2.errors.{}: no", ["UndefinedTable", "UndefinedColumn"]),
        ("エラー「{}」", ["接続できません", "権限がありません"]),
        ("Fehler: „{}“", ["Platte ist voll", "Zugriff wurde verweigert"]),
        ("KeyError: '{}'", ["user", "order"]),
        ("Cannot read properties of undefined (reading '{}')", ["id", "name"]),
        ("'{}' object has no attribute 'get'", ["NoneType", "Order"]),
        ("order.{} is not a function", ["save", "load"]),
        ('relation "{}" does not exist', ["orders", "users"]),
        ("Client error '{}' for url 'http://a/b'", ["404 Not Found", "401 Unauthorized"]),
        ('answered "{} /orders HTTP/1.1"', ["GET", "POST"]),
        ('HTTP 400: {{"error": "{}"}}', ["invalid_grant", "slow down"]),
        ('level=error msg="{}"', ["disk full", "no route"]),
        ("Failed to fetch orders: {}", ["timeout", "unauthorized"]),
        ("Unknown error: {}", ["overflow", "deadlock"]),
        ("user {}", ["unknown", "disabled", "not found"]),
        ("rpc error: code = {} desc = no", ["Unavailable", "NotFound"]),
        ("dial tcp 10.0.0.1:80: {}", ["i/o timeout", "connect: connection refused"]),
        ("bad readings 12 {} 14", ["13", "***"]),
        ("{}:3 is too high", ["retryCount", "queueDepth"]),
        ("expected list[{}]", ["str", "int"]),
    ],
)
def test_two_faults_have_two_patterns(template, words):
    assert len({pattern_of(template.format(word)) for word in words}) == len(words)


@pytest.mark.parametrize(
    "quotes",
    [
        *("„“", "„”", "«»", "»«", "””", "「」", "『』", "《》", ("« ", " »")),
        *("\u201a\u2018", "\u2039\u203a", "\u203a\u2039"),
    ],
)
def test_quotes_of_other_languages_hold_a_value(quotes):
    names = ["a.csv", "b.csv", "Umsatz", "Umsatz nach Region.csv", "売上"]
    patterns = {pattern_of(f"Datei {quotes[0]}{name}{quotes[1]} fehlt") for name in names}
    assert len(patterns) == 1
    assert patterns != {pattern_of(f"Datei {quotes[0]}a.csv{quotes[1]} ist leer")}


@pytest.mark.parametrize(
    "template",
    [
        "cannot open postgres://app:{}@db/orders",
        "refused Authorization: Bearer {}",
        "refused password: {}",
        "refused password='a b c {}'",
        'refused password="{}',
        'refused {{"password": "it is {} again"}}',
        "mail to {}@example.com bounced",
        "user {} not found",
        "Failing row contains (7, {}, null).",
        "bad input\nLINE 1: select {}\n               ^",
    ],
)
def test_a_secret_in_a_known_place_is_masked(template):
    assert "swordfish" not in pattern_of(template.format("swordfish"))


def test_a_traceback_reads_as_its_last_exception():
    with pytest.raises(ValueError, match="many") as raised:
        int("many")
    text = "".join(traceback.format_exception(raised.value))
    assert pattern_of(text) == pattern_of(f"ValueError: {raised.value}")


@pytest.mark.parametrize("item", ["{}", "'sku-{}'", "'tea'", '{{"id": {}}}'])
@pytest.mark.parametrize("length", [2, 50, 900, 5000])
def test_a_list_of_any_length_keeps_the_words_after_it(item, length):
    def message(count):
        return f"items [{', '.join(map(item.format, range(count)))}] are out of stock"

    assert pattern_of(message(length)) == pattern_of(message(1))


@quick
@given(st.from_regex(r"[a-z0-9_-]{0,9}[0-9/][a-z0-9_/-]{0,9}", fullmatch=True))
def test_any_word_with_a_digit_or_slash_is_masked_whole(word):
    assert pattern_of(f"cannot load {word} now") == "cannot load <*> now"


@quick
@given(st.text("aZ1 ,:='\"`“”\u2018\u2019()[]{}\\\n\x00\ud800é"), st.sampled_from([1, 40, 4000]))
def test_any_text_gives_one_short_line_that_can_be_stored(piece, repeats):
    pattern = pattern_of(piece * repeats)
    assert len(pattern) <= MAX_PATTERN_LENGTH
    assert pattern.isprintable()


def test_accuracy_counts_a_split_or_merged_template_as_wholly_wrong():
    assert grouping_accuracy("aabbcdee", "xxyzwwvv") == 4 / 8
