"""Masking of Python's own values, and its options. Plain data is in masking_cases.json."""

import base64
import json
import random
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace
from urllib.parse import quote, urlparse

import attrs
import httpx
import pydantic
import pytest

from rp_dag_client import LogWriter, hide
from rp_dag_client._shared.secrets import SecretFinder
from tests.unit.client.planted import PEM, secret_from
from tests.unit.client.stored import entries_of, logged

SECRET, MASK = "made-up-4711", "<redacted>"

Login = namedtuple("Login", "user password")


@dataclass(slots=True)
class Settings:
    api_key: str


@attrs.define
class App:
    client_secret: str


class Signup(pydantic.BaseModel):
    user: str
    password: str = pydantic.Field(min_length=8)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Login("ann", SECRET), {"user": "ann", "password": MASK}),
        ({"auth": ("ann", SECRET)}, {"auth": ["ann", MASK]}),
        (Settings(SECRET), {"api_key": MASK}),
        (App(SECRET), {"client_secret": MASK}),
        (Signup(user="ann", password=SECRET), {"user": "ann", "password": MASK}),
        (SimpleNamespace(token=SECRET), {"token": MASK}),
        ([("Authorization", f"Bearer {SECRET}")], [["Authorization", MASK]]),
        (("X-Api-Key", SECRET), ["X-Api-Key", MASK]),
        ([(b"cookie", SECRET.encode())], [["Y29va2ll", MASK]]),
        (httpx.Headers({"X-Api-Key": SECRET, "a": "b"}), {"x-api-key": MASK, "a": "b"}),
        (
            httpx.URL(f"https://h/x?a=1&access_token={SECRET}"),
            f"https://h/x?a=1&access_token={MASK}",
        ),
        (
            urlparse(f"https://h/x?a=1&access_token={SECRET}"),
            f"https://h/x?a=1&access_token={MASK}",
        ),
        (pydantic.PostgresDsn(f"postgres://a:{SECRET}@db/x"), f"postgres://a:{MASK}@db/x"),
        (f"password={SECRET}".encode(), base64.b64encode(f"password={MASK}".encode()).decode()),
    ],
)
def test_names_count_in_every_kind_of_value(value, expected):
    assert logged(value) == expected


@pytest.mark.parametrize("text", ["{}", "password={}", '"secret": "{}"', "db://a:{}@h", PEM])
def test_no_cut_leaves_half_a_secret(text):
    secret = "Zq" * 20
    for overhang in range(5, 75, 3):
        log = LogWriter.in_memory()
        with log.run("w", params={"token": secret} if text == "{}" else None) as run:
            padded = " " * (64_000 - overhang) + text.format(secret)
            run.label(note=padded[-300:])
            with run.node("n", padded + " " * 5_000_000) as node:
                node.fail(padded)
        assert "ZqZ" not in json.dumps(entries_of(log))


def test_options_add_to_the_default_or_take_from_it():
    value = {"password": "made-up-1", "token": "USDC", "iban": "DE02"}
    log = LogWriter.in_memory(redact=hide("iban"))
    with log.run("w", params=value) as run:
        run.fail("DE02 is closed")
    assert entries_of(log)[0]["params"] == dict.fromkeys(value, MASK)
    assert entries_of(log)[0]["error"] == f"{MASK} is closed"
    assert logged(value, unmasked=["Token"]) == value | {"password": MASK}
    ticket = {"user": "ann", "pass": "annual"}
    assert logged(ticket, unmasked=["pass"]) == ticket
    assert logged(value, mask_secrets=False) == value


def test_generated_secrets_are_masked_in_generated_text():
    for seed in range(300):
        secret = secret_from(random.Random(seed))
        texts = [
            json.dumps({"secret": secret}),
            repr(Login("a", secret)),
            f"?token={quote(secret)}",
        ]
        for text in texts:
            assert "Zq" not in json.dumps(logged([text, secret, repr(secret)])), (seed, text)


@pytest.mark.parametrize(
    "piece",
    [
        *(
            "password",
            "password=",
            'password="',
            'password=\\"',
            "password: a ",
            "token=a,",
            "key>",
        ),
        *("cookie=a", "cookie: a", "://a:", "://a:@", "a:b@tcp", "bearer ", "password=${", "\\"),
        *(
            "-----BEGIN PRIVATE KEY-----",
            "('token', '",
            "secret=[",
            '"secret":",',
            "token%3D",
            *("curl -u ", "mysql -p'", "curl | ", " --token '", "-", "?key=a", "PASSWORD '"),
            *("ghp_", "sk-a", "SG.a-", "sig=", "hello 3 auth ", "://a:b", "\x1b[1", "token_a:"),
            *("://", "pass=", "credentials=a", "auth=('", "auth=('a','", "token: |\n "),
        ),
    ],
)
@pytest.mark.slow
@pytest.mark.timeout(60)
def test_no_text_makes_the_search_quadratic(piece):
    text = piece * (1_000_000 // len(piece)) + f"\n\"' @tcp( ?api_key={SECRET}"
    assert SECRET not in SecretFinder(lambda *_: None).text(text)
