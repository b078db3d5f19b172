import asyncio
import io
import json
import logging
import logging.handlers
import queue
from concurrent.futures import ThreadPoolExecutor

import loguru
import pytest
import structlog

from rp_dag_client import LogWriter, hide
from rp_dag_client._writer.warn_once import warned

app = logging.getLogger("test_lines")
app.setLevel(1)
app.propagate = False


@pytest.fixture
def writer():
    def make(**options):
        log = LogWriter.in_memory(**options)
        app.handlers = [log.handler()]
        return log

    yield make
    app.handlers = []


def messages(entry):
    return [line["message"] for line in entry.get("logs", [])]


def test_a_line_goes_to_the_innermost_node_or_run_of_its_writer(writer):
    log, other = writer(clock=lambda: 1_500_000_000), LogWriter.in_memory()
    app.info("outside")
    with other.run("w"):
        app.info("another writer's")
    with log.run("w") as run:
        app.log(25, "in %s", "the run")
        with run.node("a"), ThreadPoolExecutor(1) as pool:
            pool.submit(run.wrap(app.info), "in a").result()
            with run.sub("s", "child"):
                app.info("in the child")
    stored, child = log.runs
    line = {"at": 1500, "level": "INFO", "logger": "test_lines", "message": "in the run"}
    assert stored["logs"] == [line]
    assert [messages(each) for each in (*stored["nodes"], child)] == [
        ["in a"],
        [],
        ["in the child"],
    ]
    assert "logs" not in other.runs[0]


@pytest.mark.parametrize("count", [1, 50, 100, 101, 5000])
def test_the_first_and_last_are_kept_and_the_rest_counted(writer, count):
    log = writer()
    with log.run("w") as run, run.node("a"):
        for n in range(count):
            app.info("%d", n)
        assert messages(log.runs[0]["nodes"][0])[-1] == str(count - 1)
    lines = log.runs[0]["nodes"][0]["logs"]
    if count > 100:
        note = lines.pop(50)
        assert (note["omitted"], note["level"], note["logger"]) == (
            count - 100,
            "INFO",
            "rp_dag_client",
        )
        assert "left out" in note["message"]
    assert [int(line["message"]) for line in lines] == [
        n for n in range(count) if n < 50 or n >= count - 50
    ]


def test_lines_and_tracebacks_are_masked_even_by_what_is_learned_later(writer):
    log, later, hidden = writer(redact=hide(secrets=["ZqZ-3"])), "ZqZ-made-up-2", "ZqZ-3"
    with log.run("w") as run:
        app.info("connecting to postgres://app:%s@db/shop", "ZqZ-made-up-1")
        try:
            raise ValueError(f"{later} and {hidden} were refused")
        except ValueError:
            app.exception("no luck")
        for offset in range(1980, 2000):
            app.info("%s", "." * 0 + "x " * (offset // 2) + later + " y" * 9000 + " the end")
        with run.node("a", {"password": later}):
            pass
    assert "ZqZ" not in json.dumps(log.runs)
    _, failure, long, *_ = messages(log.runs[0])
    assert failure.startswith("no luck\nTraceback")
    assert failure.endswith("ValueError: <redacted> and <redacted> were refused")
    assert long.endswith("the end")
    assert len(long) <= 4010


@pytest.mark.parametrize(("redacted", "shown"), [(None, ""), ({"a": 1}, '{"a":1}'), ("x", "x")])
def test_a_message_is_text_whatever_redact_gives(writer, redacted, shown):
    log = writer(redact=lambda _: redacted)
    with log.run("w"):
        app.info("private")
    assert messages(log.runs[0]) == [shown]


def test_a_line_is_formatted_at_once_and_never_raises(writer):
    log, items = writer(), [1]
    with log.run("w"):
        app.info("%s", items)
        items.append(2)
        app.info("%d items", "many")
        app.info("half a pair \ud83d")
    assert messages(log.runs[0])[:2] == ["[1]", "%d items <formatting it raised TypeError>"]
    assert messages(log.runs[0])[2].startswith("half a pair")


def test_structlog_that_renders_its_own_lines(writer):
    log = writer()
    structlog.configure(
        processors=[structlog.processors.format_exc_info, structlog.processors.JSONRenderer()],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    with log.run("w"):
        structlog.get_logger("test_lines").warning("slow", order=7, api_key="made-up-key")
    structlog.reset_defaults()
    [line] = log.runs[0]["logs"]
    assert line["level"] == "WARNING"
    assert json.loads(line["message"]) == {"event": "slow", "order": 7, "api_key": "<redacted>"}


def fields(entry):
    return [line.get("fields") for line in entry["logs"]]


def test_extras_are_fields_and_what_a_formatter_adds_is_not(writer):
    log, items = writer(redact=hide("iban")), [1]
    console = logging.StreamHandler(io.StringIO())
    console.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    app.handlers.insert(0, console)
    with log.run("w") as run:
        app.info("bare")
        app.info("charged", extra={"order": 4711, "items": items, "socket": object()})
        items.append(2)
        app.info("paid", extra={"api_key": "ZqZ-made-up-1", "iban": "DE02", "_private": 1})
        app.info("refused", extra={"answer": "ZqZ-made-up-2 is wrong"})
        with run.node("learned later", {"password": "ZqZ-made-up-2"}):
            pass
    assert fields(log.runs[0]) == [
        None,
        {"order": 4711, "items": [1], "socket": "<object>"},
        {"api_key": "<redacted>", "iban": "<redacted>"},
        {"answer": "<redacted> is wrong"},
    ]


def test_large_fields_give_way_to_small_ones_so_that_the_entry_still_fits(writer):
    log = writer()
    with log.run("w"):
        for order in range(100):
            app.info("sent", extra={"body": "x " * 100_000, "order": order})
    note = "<not logged: the line's fields are over 8,000 bytes>"
    assert fields(log.runs[0]) == [{"body": note, "order": order} for order in range(100)]


@pytest.mark.parametrize(("redacted", "shown"), [(None, None), ("x", {"fields": "x"})])
def test_fields_are_an_object_whatever_redact_gives(writer, redacted, shown):
    log = writer(redact=lambda _: redacted)
    with log.run("w"):
        app.info("private", extra={"name_of_customer": "Ada"})
    assert fields(log.runs[0]) == [shown]


@pytest.mark.parametrize("early", [[], [structlog.processors.format_exc_info]])
def test_the_structlog_recipe(writer, early):
    log, printed = writer(), io.StringIO()
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            *early,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    console = logging.StreamHandler(printed)
    console.setFormatter(structlog.stdlib.ProcessorFormatter(structlog.processors.JSONRenderer()))
    app.handlers.insert(0, console)
    logger = structlog.get_logger("test_lines").bind(order=7)
    with log.run("w"), structlog.contextvars.bound_contextvars(shop="a"):
        logger.warning("100% slow", name="Ada", api_key="made-up-key")
        try:
            raise KeyError("a")
        except KeyError as error:
            logger.exception("no luck")
            logger.warning("no luck", exc_info=error)
            asyncio.run(logger.aexception("no luck"))
    structlog.reset_defaults()
    slow, *failures = messages(log.runs[0])
    bound = {"order": 7, "shop": "a"}
    assert slow == json.loads(printed.getvalue().splitlines()[0])["event"] == "100% slow"
    assert fields(log.runs[0]) == [bound | {"name": "Ada", "api_key": "<redacted>"}, *[bound] * 3]
    for failure in failures:
        assert failure.startswith("no luck\nTraceback")
        assert failure.count("KeyError: 'a'") == 1


@pytest.mark.parametrize(
    ("formatter", "message"),
    [
        (logging.Formatter(logging.BASIC_FORMAT), "INFO:test_lines:paid"),
        (
            structlog.stdlib.ProcessorFormatter(structlog.processors.LogfmtRenderer()),
            "n=7 event=paid",
        ),
    ],
)
def test_a_structlog_event_takes_the_formatter_that_the_handler_has(writer, formatter, message):
    log = writer()
    app.handlers[0].setFormatter(formatter)
    with log.run("w"):
        structlog.wrap_logger(app, [structlog.stdlib.ProcessorFormatter.wrap_for_formatter]).info(
            "paid", n=7
        )
    assert (messages(log.runs[0]), fields(log.runs[0])) == ([message], [{"n": 7}])


def test_behind_a_queue_listener_one_warning_says_where_the_handler_goes(writer, caplog):
    log, lines = writer(), queue.Queue()
    listener = logging.handlers.QueueListener(lines, log.handler())
    app.handlers = [logging.handlers.QueueHandler(lines)]
    warned.clear()
    with log.run("w"):
        listener.start()
        app.info("lost")
        app.info("lost too")
        app.addHandler(log.handler())
        app.info("kept")
        listener.stop()
    [warning] = [each.message for each in caplog.records if each.name == "rp_dag_client"]
    assert "beside the `QueueHandler`" in warning
    assert messages(log.runs[0]) == ["kept"]


def test_loguru_with_a_queue_gets_the_warning_too(writer, caplog):
    log, logger = writer(), loguru.logger
    warned.clear()
    sink = logger.add(log.handler(), enqueue=True)
    with log.run("w"):
        logger.info("lost")
        logger.remove(sink)
    assert caplog.text.count("leave out `enqueue=True`") == 1


def test_the_loguru_recipe(writer):
    log, logger = writer(), loguru.logger
    sink = logger.add(log.handler(), format=lambda _: "{message}")
    with log.run("w"):
        logger.bind(order=4711, name="Ada", password="made-up-word").success("paid {}", 7)
        with logger.catch(message="no luck"):
            raise KeyError("a")
    logger.remove(sink)
    paid, failure = log.runs[0]["logs"]
    assert (paid["level"], paid["message"], failure["level"]) == ("INFO", "paid 7", "ERROR")
    assert fields(log.runs[0]) == [{"order": 4711, "name": "Ada", "password": "<redacted>"}, None]
    assert failure["message"].count("KeyError: 'a'") == 1


def test_a_writers_labels_are_on_every_run_and_give_way_to_its_own(writer):
    log, full = writer(labels={"release": "1.4", "host": "a"}), {f"n{n}": "x" for n in range(15)}
    with log.run("w", labels={"host": "b"}) as run, run.sub("s", "c", labels={"host": None}):
        pass
    with log.run("w", labels=full) as run:
        run.label(last="x")
    assert [stored["labels"] for stored in log.runs] == [
        {"release": "1.4", "host": "b"},
        {"release": "1.4"},
        full | {"last": "x"},
    ]
