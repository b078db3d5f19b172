"""What a writer with no options masks, and what it leaves."""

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
    "name",
    [
        *("password", "PGPASSWORD", "db.passwd", "password2", "password_confirmation", "smtp_pass"),
        *("apiKey", "X-Api-Key", "API KEY", "client_secret", "SecretString", "Passphrase"),
        *("refresh_token", "accessToken", "token", "GITHUB_TOKEN", "aws_secret_access_key"),
        *("private_key_pem", "Proxy-Authorization", "Set-Cookie", "user[password]"),
    ],
)
def test_a_name_masks_at_any_depth(name):
    assert logged({"a": [{name: SECRET, "n": 1}]}) == {"a": [{name: MASK, "n": 1}]}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Login("ann", SECRET), {"user": "ann", "password": MASK}),
        ({"auth": ("ann", SECRET)}, {"auth": ["ann", MASK]}),
        ({"pass": "swordfish", "user": "ann"}, {"pass": MASK, "user": "ann"}),
        (
            {"scheme": "Bearer", "credentials": SECRET * 2},
            {"scheme": "Bearer", "credentials": MASK},
        ),
        (f"api_key: |\n  {SECRET}\n  more\nuser: app", f"api_key: |\n  {MASK}\nuser: app"),
        (
            f"Auth(scheme='x', credentials='{SECRET * 2}')",
            f"Auth(scheme='x', credentials='{MASK}')",
        ),
        (f"https://h/blob?se=1&sig={SECRET * 2}", f"https://h/blob?se=1&sig={MASK}"),
        (f"https://h/v1?q=a&key={'5f3a' * 8}&n=1", f"https://h/v1?q=a&key={MASK}&n=1"),
        ({"jwt": "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.made-up"}, {"jwt": MASK}),
        ({"key": "AIza" + "made-up" * 5}, {"key": MASK}),
        ("host=db password=a&b;c\\d'e user=app", f"host=db password={MASK} user=app"),
        ('Authorization: Digest username="a", response="b"', f"Authorization: {MASK}"),
        (Settings(SECRET), {"api_key": MASK}),
        (App(SECRET), {"client_secret": MASK}),
        (Signup(user="ann", password=SECRET), {"user": "ann", "password": MASK}),
        (SimpleNamespace(token=SECRET), {"token": MASK}),
        ([("Authorization", f"Bearer {SECRET}")], [["Authorization", MASK]]),
        (("X-Api-Key", SECRET), ["X-Api-Key", MASK]),
        ([(b"cookie", SECRET.encode())], [["Y29va2ll", MASK]]),
        ([{"name": "DB_PASSWORD", "value": SECRET}], [{"name": "DB_PASSWORD", "value": MASK}]),
        (["psql", "--password", SECRET, "shop"], ["psql", "--password", MASK, "shop"]),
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
        (
            {"password": 123456, "cookies": {"sid": SECRET}},
            {"password": MASK, "cookies": {"sid": MASK}},
        ),
        ({f"redis://:{SECRET}@h": 1}, {f"redis://:{MASK}@h": 1}),
        (f"password={SECRET}".encode(), base64.b64encode(f"password={MASK}".encode()).decode()),
        (PEM.format(SECRET), PEM.replace("\n{}\n", MASK)),
    ],
)
def test_names_count_in_every_kind_of_value(value, expected):
    assert logged(value) == expected


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://app:§@db/shop",
        "cannot reach redis://:§@cache:6379/0, nor amqp://a@b.c:§@bus",
        "app:§@tcp(db:3306)/shop",
        "host=db password=§ user=app",
        "host=db password='§' user=app",
        "Server=db;Uid=app;PWD=§;Encrypt=yes",
        "https://h/export?format=csv&access_token=§&page=2",
        "/login?next=%2Fx%3Fapi_key%3D§%26a%3D1",
        '{"user": "ann", "secret": "§"}',
        json.dumps(json.dumps({"secret": "§", "a": 1}, ensure_ascii=False), ensure_ascii=False),
        '[{"name": "DB_PASSWORD", "value": "§"}]',
        "Login(user='ann', password='§')",
        "{'apiKey': b'§', 'tokens': ['a']}",
        "[('X-Api-Key', '§'), ('Accept', 'x')]",
        "GET / HTTP/1.1\r\nAuthorization: Basic §\r\nHost: h",
        "db:\n  password: §\n  user: app",
        "sent Bearer § and was refused",
        "API key: § is wrong",
        "user%5Bpassword%5D=§&a=1",
        '{"value": "§", "name": "DB_PASSWORD"}',
        '{"secret": {"a":\n "§"}, "b": "c"}',
        "mysql --password § shop",
        "https://h/send?user=ann&pass=§&to=1",
        '{"pw": "§", "username": "ann"}',
        "requests.get(url, auth=('ann', '§'), timeout=1)",
        "{'auth': ('ann', '§')}",
        "db:\r\n  password: >-\r\n    §\r\n  user: app",
        "ALTER ROLE app PASSWORD '§'",
        "create role app with password '§'; CREATE USER b IDENTIFIED BY '§'",
        "EnvVar(name='API_KEY', value='§')",
        "<user>ann</user><password>§</password>",
    ],
)
def test_text_loses_the_secret_and_nothing_else(text):
    assert logged(text.replace("§", SECRET)) == text.replace("§", MASK)


@pytest.mark.parametrize("password", ["pw", "p@ss/w#rd", "a:b?c", "1234", "pa%40ss"])
def test_a_password_in_a_url_need_not_be_escaped(password):
    assert (
        logged(f"postgresql://app:{password}@db/a?u=x@y") == f"postgresql://app:{MASK}@db/a?u=x@y"
    )


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 512, "author": "Ann", "secretary": "Bob", "key": "a/b", "cache_key": "k1"},
        {"order": "4111111111111111", "n": 4111111111111111, "email": "ann@example.com"},
        {"next_page_token": "abc123", "token_type": "bearer", "cost_per_token": "0.01"},
        {"has_password": True, "password": None, "secret": "", "cookies": 3, "bypass": "yes"},
        {"secret_name": "db", "password": "${DB_PASSWORD}", "secret": {"name": "db"}},
        {"fields": ["password", "email"], "PWD": "/home/ann", "boarding_pass": "LH400"},
        {"pass": "second", "credentials": "same-origin", "a": {"user": "ann", "pass": "yes"}},
        {"GOOGLE_APPLICATION_CREDENTIALS": "keys/shop-4711-production.json", "pw": "Palau!"},
        {"credentials": {"user": "ann", "region": "eu-west-1"}, "credential": "PhD, 2019"},
        "pass=backward epoch=3",
        "Invalid credentials: user=ann. Tests of login: pass: 12",
        {"name": "Reset password", "value": "clicked"},
        "Passwords must be long. Reset your password: click the link. Invalid token: expired",
        "The bearer of bad news forgot the password, and a secret is a secret",
        "http://host:8080/users/ann@example.com ssh://git@host/repo mailto:ann@example.com",
        "UPDATE users SET password=%(password)s, api_key = ?, token=$1 WHERE password == x",
        "host=db password= user=app",
        f"/a?key=reports/2026.csv /a?key={'5f3a' * 8}.pdf /a?key={'7' * 20}",
        f"/a?cache_key={'5f3a' * 8}",
        "401 Unauthorized: token: expired. Send a Bearer JWT. Invalid API key: missing",
        "arn:aws:secretsmanager:eu-west-1:1:secret:shop-db",
        "-----BEGIN PUBLIC KEY-----\nabc\n-----END PUBLIC KEY-----",
    ],
)
def test_ordinary_data_is_unchanged(value):
    assert logged(value) == value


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
            *("://", "pass=", "credentials=a", "auth=('", "auth=('a','", "token: |\n "),
        ),
    ],
)
@pytest.mark.slow
@pytest.mark.timeout(60)
def test_no_text_makes_the_search_quadratic(piece):
    text = piece * (1_000_000 // len(piece)) + f"\n\"' @tcp( ?api_key={SECRET}"
    assert SECRET not in SecretFinder(lambda *_: None).text(text)
