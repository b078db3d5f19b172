"""Error groups of exceptions that libraries really raise, as the writer logs them."""

import subprocess
import threading
from datetime import date
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import msgspec
import psycopg
import pydantic
import pytest
import requests
import sqlalchemy as sa

from domain.log.failures.error_groups import error_group_of
from domain.log.failures.error_text import read_error
from tests.support.callers import SCRIPT
from tests.support.servers import LOOPBACK, free_port

VALUES = ["ann", "Bob Stone", "it's a (long) story", 'a "b"), c]\nd', "Zoë 7", "word " * 2000]
USERS = """CREATE TABLE users (email text UNIQUE, phone text UNIQUE, password text,
    age integer NOT NULL CHECK (age > 0))"""


@pytest.fixture
def assert_groups(log, logged):
    """Each argument is a list of failing calls, which must make one group of their own."""

    def check(*faults):
        with log.run(SCRIPT) as run:
            for index, calls in enumerate(faults):
                for call in calls:
                    with pytest.raises(Exception), run.node(str(index)):  # noqa: B017, PT011
                        call()
        patterns = [set() for _ in faults]
        for row in logged.rows(run):
            error = read_error(msgspec.Raw(msgspec.json.encode(row["error"])))
            patterns[int(row["node"])].add(error_group_of(SCRIPT, None, error).pattern)
        assert [found for found in patterns if len(found) != 1] == []
        assert len(set.union(*patterns)) == len(faults), patterns
        return [found.pop() for found in patterns]

    return check


@pytest.fixture(params=["sqlite", "postgresql"])
def engine(request):
    url = "sqlite://"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database().replace(":", "+psycopg:", 1)
    engine = sa.create_engine(url)
    with engine.begin() as connection:
        connection.execute(sa.text(USERS))
    yield engine
    engine.dispose()


def test_sqlalchemy(engine, assert_groups):
    users = sa.Table("users", sa.MetaData(), autoload_with=engine)

    def execute(statement, rows=None):
        with engine.begin() as connection:
            connection.execute(statement, rows)

    def inserts(rows_with):
        """As one statement and as many, with a secret for the writer to mask and without."""
        return [
            call
            for value in VALUES
            for secret in (None, "made-up-4711")
            for rows in [[{"password": secret, "age": 1} | row for row in rows_with(value)]]
            for call in (
                partial(execute, users.insert(), rows),
                partial(execute, users.insert().values(rows)),
            )
        ]

    patterns = assert_groups(
        inserts(lambda value: [{"email": value}] * (2 + len(value) % 5)),
        inserts(lambda value: [{"phone": value}] * 2),
        inserts(lambda value: [{"email": value, "age": None}]),
        inserts(lambda value: [{"email": value, "age": -len(value)}]),
        [partial(execute, sa.text("SELECT :v FROM orders"), {"v": value}) for value in VALUES],
    )
    assert all(pattern.startswith("IntegrityError") for pattern in patterns[:4])
    assert "email" in patterns[0]


def test_psycopg(postgres, assert_groups):
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        connection.execute(USERS)

        def calls(statement, values=VALUES):
            return [partial(connection.execute, statement, {"v": value}) for value in values]

        patterns = assert_groups(
            calls("INSERT INTO users (email, age) VALUES (%(v)s, 1), (%(v)s, 1)"),
            calls("INSERT INTO users (phone, age) VALUES (%(v)s, 1), (%(v)s, 1)"),
            calls("INSERT INTO users (email, age) VALUES (%(v)s, NULL)"),
            calls("INSERT INTO users (email, age) VALUES (%(v)s, 0)"),
            calls("SELECT %(v)s::integer"),
            calls("SELECT %(v)s::uuid"),
            calls("SELECT %(v)s FROM orders"),
        )
    assert patterns[0].endswith("DETAIL: Key (email)=<*> already exists.")


class Item(pydantic.BaseModel):
    count: int = 1
    price: int = 1


class Order(pydantic.BaseModel):
    id: int = pydantic.Field(1, gt=0)
    line1: int = 1
    line2: int = 1
    password: int = 1
    due: date | None = None
    gift: Item | None = None
    items: list[Item] = []


def test_pydantic(assert_groups):
    def calls(fields_with, values=(*VALUES, None, 1.5, [1, "]"], {"a": {"token": "made-up"}})):
        return [partial(Order, **fields_with(value)) for value in values]

    patterns = assert_groups(
        calls(lambda value: {"items": [{"count": value}] * len(str(value))}),
        calls(lambda value: {"items": [{}, {"price": value}]}),
        calls(lambda value: {"gift": {"count": value}}),
        calls(lambda value: {"gift": {"price": value}}),
        calls(lambda value: {"id": value}),
        calls(lambda value: {"id": value}, [0, -7]),
        calls(lambda value: {"line1": value}),
        calls(lambda value: {"line2": value}),
        calls(lambda value: {"due": value}, ["soon", "2026-13-01", "2026-02-31", []]),
        calls(lambda value: {"password": value}, ["made-up-4711", "another made-up", None]),
    )
    assert "Order items.*.count Input should be a valid integer" in patterns[0]


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        _, status, phrase, _ = self.path.split("/", 3)
        self.send_response(int(status), None if phrase == "standard" else "")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def refusing_url():
    with ThreadingHTTPServer((LOOPBACK, 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("phrase", ["standard", "none"])
@pytest.mark.parametrize("new_session", [httpx.Client, requests.Session])
def test_http_clients(new_session, phrase, refusing_url, assert_groups):
    paths = ["orders/401", "orders/429?status=500", "users/ann?access_token=made-up-4711"]
    with new_session() as session:

        def calls(url):
            return [lambda p=path: session.get(f"{url}/{p}").raise_for_status() for path in paths]

        statuses = [401, 422, 429, 498, 499, 500, 520, 521]
        assert_groups(
            *(calls(f"{refusing_url}/{status}/{phrase}") for status in statuses),
            calls(f"http://{LOOPBACK}:{free_port()}"),
        )


@pytest.mark.parametrize("shell", [False, True])
def test_subprocess(shell, assert_groups):
    def calls(script):
        values = [*VALUES, "--password=made-up-4711", "exit code 3"]
        commands = [f"{script} # {v!r}" if shell else ["sh", "-c", script, v] for v in values]
        return [partial(subprocess.run, command, shell=shell, check=True) for command in commands]

    patterns = assert_groups(*map(calls, ["exit 1", "exit 137", "kill -9 $$", "kill -15 $$"]))
    assert patterns[1].endswith("returned non-zero exit status 137.")
