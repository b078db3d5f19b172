"""What a writer with no options masks, and what it leaves."""

import base64
import json
import random
from collections import namedtuple
from contextlib import suppress
from dataclasses import dataclass, field
from types import SimpleNamespace
from urllib.parse import quote, urlparse

import attrs
import httpx
import pydantic
import pytest
import sqlalchemy as sa

from rp_dag_client import LogWriter, hide, step
from rp_dag_client._shared.secrets import SecretFinder
from tests.unit.client.planted import PEM, secret_from
from tests.unit.client.stored import entries_of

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


def logged(value, **options):
    log = LogWriter.in_memory(**options)
    with log.run("w", params=value):
        pass
    return entries_of(log)[0]["params"]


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
        (f"https://h/blob?se=1&sig={SECRET * 2}", f"https://h/blob?se=1&sig={MASK}"),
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
        "ALTER ROLE app PASSWORD '§'",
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
        {"name": "Reset password", "value": "clicked"},
        "Passwords must be long. Reset your password: click the link. Invalid token: expired",
        "The bearer of bad news forgot the password, and a secret is a secret",
        "http://host:8080/users/ann@example.com ssh://git@host/repo mailto:ann@example.com",
        "UPDATE users SET password=%(password)s, api_key = ?, token=$1 WHERE password == x",
        "host=db password= user=app",
        "401 Unauthorized: token: expired. Send a Bearer JWT. Invalid API key: missing",
        "arn:aws:secretsmanager:eu-west-1:1:secret:shop-db",
        "-----BEGIN PUBLIC KEY-----\nabc\n-----END PUBLIC KEY-----",
    ],
)
def test_ordinary_data_is_unchanged(value):
    assert logged(value) == value


def test_a_value_is_masked_wherever_its_run_and_children_quote_it():
    @step
    def connect(user, password):
        try:
            raise OSError(f"{password} was refused")
        except OSError as error:
            error.add_note(f"tried {quote(password)}")
            raise RuntimeError(f"cannot log in with {password!r}") from error

    log, secret = LogWriter.in_memory(), "made up/'4711"
    with log.run("w", params=[secret], labels={"note": secret}) as run:
        with run.node(f"read {secret}") as earlier:
            earlier.result = {secret: secret.encode()}
        with suppress(RuntimeError), run.sub("s", "w"):
            connect("ann", secret)
        with run.delegate("d") as node, log.run("w", params=secret, parent=node.context):
            pass
    assert "4711" not in json.dumps(entries := entries_of(log))
    assert f"OSError: {MASK} was refused\ntried {MASK}" in next(
        e["stack"] for e in entries if "stack" in e
    )
    assert logged(secret) == secret  # Another run knows nothing of it.


def test_parts_and_decodings_of_a_secret_are_remembered():
    headers = {"Authorization": "Bearer abc123def456ghi", "Cookie": "lang=en; sid=0123456789abcdef"}
    echo = "en abc123def456ghi 0123456789abcdef p@ss w0rd"
    value = logged([headers, "redis://:p%40ss%20w0rd@h", echo])
    assert value[2] == f"en {MASK} {MASK} {MASK}"


def test_what_an_object_holds_but_does_not_show_is_remembered():
    @dataclass
    class Account:
        password: str = field(repr=False)

    class Client:
        def __init__(self):
            self._api_key = "made-up-2"

    value = [Account("made-up-1"), Client(), pydantic.SecretStr("made-up-3")]
    echoes = [f"made-up-{n}" for n in (1, 2, 3)]
    assert logged(value + echoes) == [{}, "<Client>", "<SecretStr>", MASK, MASK, MASK]


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ("a", "a cat sat: 'a'", f"a cat sat: '{MASK}'"),
        ("test", "latest tests: test", f"latest tests: {MASK}"),
        ("postgres", "postgresql is up", "postgresql is up"),
        ("password", "password expired", "password expired"),
    ],
)
def test_a_short_secret_mangles_no_ordinary_text(secret, text, expected):
    assert logged({"password": secret, "test": text}) == {"password": MASK, "test": expected}


def test_a_line_of_code_loses_only_its_literals():
    def connect(**options):
        raise OSError("no route to config")

    log, config = LogWriter.in_memory(), SimpleNamespace(password=1)
    with suppress(OSError), log.run("w"):
        connect(password=config.password, api_key="made-up-literal")
    assert f'connect(password=config.password, api_key="{MASK}")' in entries_of(log)[0]["stack"]


def test_a_step_that_is_named_for_a_secret_does_not_show_it():
    log = LogWriter.in_memory()
    with log.run("w"):
        assert step("fetch_api_key")(lambda: SECRET)() == SECRET
        step("reset_password")(lambda: "sent")()
    assert [node["result"] for node in entries_of(log)[1:]] == [MASK, "sent"]


@pytest.mark.parametrize("secret", ["pw", "made up\\'4711", "made4711" * 60])
@pytest.mark.parametrize("rows", [1, 3])
def test_sqlalchemy_quotes_no_secret_parameter(secret, rows):
    columns = sa.Column("name", sa.Text, primary_key=True), sa.Column("password", sa.Text)
    users = sa.Table("users", sa.MetaData(), *columns)
    log, engine = LogWriter.in_memory(), sa.create_engine("sqlite://")
    with engine.begin() as connection:
        users.create(connection)
        connection.execute(users.insert(), [{"name": "ann"}, {"name": "bob"}])
        insert = users.insert(), [{"name": "ann", "password": secret}] * rows
        update = (users.update().values(name="ann", password=secret),)
        for statement in (insert, update):
            with suppress(sa.exc.IntegrityError), log.run("w"):
                connection.execute(*statement)
    engine.dispose()
    for record in entries_of(log):
        for text in (record["error"], record["stack"]):
            assert f"('ann', '{MASK}" in text.replace('"', "'")
            assert "4711" not in text


@pytest.mark.parametrize(
    "given",
    [
        {"user": "ann", "password": "4711"},
        {"password": "made-up-" + "4711" * 20},  # With a field missing, it quotes both ends.
        {"note": "x" * 50, "password": "made-up-4711"},
    ],
)
def test_pydantic_quotes_no_secret_input(given):
    log = LogWriter.in_memory()
    with suppress(RuntimeError), log.run("w"):
        try:
            Signup(**given)
        except pydantic.ValidationError as error:
            raise RuntimeError(f"bad signup: {error}") from error
    [record] = entries_of(log)
    assert "input_value=" in record["error"]
    assert "4711" not in record["error"] + record["stack"]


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
            "://",
        ),
    ],
)
@pytest.mark.slow
@pytest.mark.timeout(60)
def test_no_text_makes_the_search_quadratic(piece):
    text = piece * (1_000_000 // len(piece)) + f"\n\"' @tcp( ?api_key={SECRET}"
    assert SECRET not in SecretFinder(lambda *_: None).text(text)


@pytest.mark.slow
@pytest.mark.timeout(10)
def test_many_secrets_among_many_texts_do_not_stall_the_writer():
    rows = [{"password": f"made-up-{n}", "note": f"{n} made..."} for n in range(15_000)]
    rows[7]["note"] = "was made-up-14999"
    assert logged(rows)[7] == {"password": MASK, "note": f"was {MASK}"}
