"""A value that was masked once is masked wherever else its run quotes it."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from types import SimpleNamespace
from urllib.parse import quote

import pydantic
import pytest
import sqlalchemy as sa

from rp_dag_client import LogWriter, hide, step
from rp_dag_client._writer.secret_memory import MAX_REMEMBERED
from tests.unit.client.stored import entries_of, logged

SECRET, MASK = "made-up-4711", "<redacted>"


class Signup(pydantic.BaseModel):
    user: str
    password: str = pydantic.Field(min_length=8)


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
    assert logged(secret) == secret  # Another writer knows nothing of it.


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


def test_a_plain_word_leaves_labels_and_errors_alone():
    log = LogWriter.in_memory()
    with log.run("w", "postgresql://postgres:postgres@db", labels={"engine": "postgres"}) as run:
        run.fail("host postgres is down")
    [record] = log.runs
    assert record["params"] == f"postgresql://postgres:{MASK}@db"
    assert (record["labels"], record["error"]) == ({"engine": "postgres"}, "host postgres is down")


@pytest.mark.parametrize(("secret", "quoted"), [("hunter2",) * 2, ("O'Hara-20!x", "O''Hara-20!x")])
def test_a_later_runs_names_lose_a_known_secret(secret, quoted):
    log = LogWriter.in_memory()
    with log.run("w", {"password": secret}):
        pass
    with log.run("w") as run:
        with run.span(f"SELECT login('{quoted}')"):
            pass
        with run.delegate(f"send {secret}") as node:
            assert secret[2:] not in str(node.context)
    names = [node["node"] for node in log.runs[1]["nodes"]]
    assert names == [f"SELECT login('{MASK}')", f"send {MASK}"]


def test_a_run_keeps_its_secret_however_many_other_runs_have():
    log = LogWriter.in_memory()
    for n in range(2 * MAX_REMEMBERED):
        if n == MAX_REMEMBERED:
            with log.run("w", {"password": SECRET}) as run:
                pass
        with log.run("w", {"password": f"other-{n:04}"}):
            pass
    assert SECRET not in (shared := run._state.masker.memory.shared.known())
    assert len(shared) < 1.25 * MAX_REMEMBERED
    with run.node("n", SECRET):
        pass
    assert entries_of(log, run)[1]["input"] == MASK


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


def test_data_in_an_exception_or_a_line_is_read_as_data():
    log, logger = LogWriter.in_memory(), logging.Logger("shop")
    logger.addHandler(log.handler())
    one, two, three = (f"{SECRET}-{n}" for n in range(3))
    with suppress(ValueError), log.run("w"):
        logger.info("%(user)s has %(password)s", {"user": "ann", "password": one})
        logger.info("%d: %s", 7, {"auth": ("ann", two)})
        raise ValueError({"secrets": {"db": three}})
    [record] = log.runs
    assert record["error"] == f"ValueError: {{'secrets': {{'db': '{MASK}'}}}}"
    assert record["logs"][0]["message"] == f"ann has {MASK}"
    assert "4711" not in json.dumps(record["logs"])


def test_a_line_loses_a_named_word_its_fields_secrets_and_its_colours():
    log, logger = LogWriter.in_memory(), logging.Logger("shop")
    logger.addHandler(log.handler())
    with log.run("w", {"password": SECRET}):
        pass
    with log.run("w"):
        logger.info("%(user)s has %(password)s", {"user": "ann", "password": "swordfish"})
        logger.info("\x1b[36mpassword\x1b[0m=\x1b[35mswordfish\x1b[0m")
        logger.info("\x1b[1mpaid\x1b[0m", extra={"API_KEY_PROD": "swordfish", "note": SECRET})
    lines = log.runs[1]["logs"]
    assert [line["message"] for line in lines] == [f"ann has {MASK}", f"password={MASK}", "paid"]
    assert lines[2]["fields"] == {"API_KEY_PROD": MASK, "note": MASK}


def test_what_hide_masks_is_masked_in_earlier_entries_too():
    log = LogWriter.in_memory(redact=hide("iban"))
    with log.run("w", SECRET) as run, run.node("pay", {"iban": SECRET}):
        pass
    assert log.runs[0]["params"] == MASK


@pytest.mark.slow
@pytest.mark.timeout(10)
def test_many_secrets_among_many_texts_do_not_stall_the_writer():
    rows = [{"password": f"made-up-{n}", "note": f"{n} made..."} for n in range(15_000)]
    rows[7]["note"] = "was made-up-14999"
    assert logged(rows)[7] == {"password": MASK, "note": f"was {MASK}"}
