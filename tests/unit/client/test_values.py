import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from urllib.parse import quote, quote_plus
from uuid import UUID

import msgspec
import numpy as np
import pydantic
import pytest

from rp_dag_client import LogWriter, hide
from rp_dag_client._writer.values import freeze
from tests.unit.client.stored import entries_of


class Text(str):
    pass


@dataclass
class Login:
    user: str
    password: str = field(default="made-up", repr=False)


class Session(msgspec.Struct, rename="camel"):
    last_login: Login


class Order(pydantic.BaseModel):
    day: date
    login: Login
    key: pydantic.SecretStr
    note: str = pydantic.Field("made-up", repr=False)


DAY, ID, ANN = date(2026, 1, 2), UUID(int=1), {"user": "ann"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([np.int64(3), np.float32(0.5), np.bool_(True), np.float64("nan")], [3, 0.5, True, None]),
        (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        ([np.datetime64("2026-01-02"), np.longdouble(2), np.str_("a")], ["2026-01-02", 2, "a"]),
        (np.zeros((200, 200)), "<ndarray of float64, shape (200, 200)>"),
        ({Text("k"): [Path("/a"), Text("b")]}, {"k": ["/a", "b"]}),
        (Login("ann"), ANN),
        ([Login("ann")], [ANN]),
        ({"a": {"b": (Login("ann"),)}}, {"a": {"b": [ANN]}}),
        (Session(Login("ann")), {"lastLogin": ANN}),
        (
            Order(day=DAY, login=Login("ann"), key="made-up"),
            {"day": "2026-01-02", "login": ANN, "key": "<SecretStr>"},
        ),
        (pydantic.RootModel[list[int]]([1]), [1]),
        ({True: 9, False: 2, None: 1}, {"true": 9, "false": 2, "null": 1}),
        ({(1, 2): 3, (1, "a"): 4, DAY: 5}, {"[1,2]": 3, '[1,"a"]': 4, "2026-01-02": 5}),
        ({object(): 1, object(): 2}, {"<object>": 1, "<object> #2": 2}),
        ({"d": DAY, "u": ID, "s": "\ud83d"}, {"d": "2026-01-02", "u": str(ID), "s": "\ud83d"}),
    ],
)
def test_values_are_logged_as_they_are(value, expected):
    assert json.loads(bytes(freeze(value))) == expected


SPELLINGS = [
    str,
    quote,
    quote_plus,
    repr,
    ascii,
    json.dumps,
    lambda secret: quote(quote(secret)),
    lambda secret: quote(secret, safe="!").lower(),
    lambda secret: repr(repr(secret)),
    lambda secret: repr(secret.encode()),
]


@pytest.mark.parametrize("secret", ["made!up\\word", "made 'ü\"\nword"])
@pytest.mark.parametrize("spell", SPELLINGS)
def test_a_secret_is_hidden_however_and_wherever_it_is_written(secret, spell):
    log, text = LogWriter.in_memory(redact=hide(secrets=[secret])), f"key={spell(secret)}&"
    with (
        suppress(ExceptionGroup),
        log.run(text, {text: text}, labels={"a": text}) as run,
        run.sub(text, "w") as child,
        child.node(text, [text.encode(), b"x" + secret.encode()]),
    ):
        raise ExceptionGroup("group", [OSError(text)])

    entries = entries_of(log)
    assert "made" not in json.dumps(entries)
    assert entries[-1]["input"] == ["<redacted>"] * 2
    assert "<redacted>" in entries[-1]["stack"]


def test_a_cut_inside_a_secret_leaves_none_of_it():
    secret = "made up " * 10
    log = LogWriter.in_memory(redact=hide(secrets=[secret]))
    with log.run("w", labels={"a": "x" * 230 + secret}) as run:
        run.fail("x" * 63_970 + secret)
    assert "made" not in json.dumps(entries_of(log))


def test_a_users_own_function_is_not_given_names():
    log = LogWriter.in_memory(redact=lambda value: "gone")
    with suppress(OSError), log.run("flow", labels={"a": "b"}) as run, run.node("fetch", 1):
        raise OSError
    record, node = entries_of(log)
    assert (record["workflow"], node["node"], node["stack"]) == ("flow", "fetch", "gone")
    assert "labels" not in record


def test_only_a_star_is_special_in_a_fields_name():
    fields = {"DB_Password": 1, "user[pin]": 2, "userp": 3}
    masked = {"DB_Password": "<redacted>", "user[pin]": "<redacted>", "userp": 3}
    assert hide("*password*", "user[pin]")(fields) == masked
