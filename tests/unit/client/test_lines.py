import json
import logging
from concurrent.futures import ThreadPoolExecutor

import loguru
import pytest
import structlog

from rp_dag_client import LogWriter, hide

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


def test_the_structlog_recipe(writer):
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


def test_the_loguru_recipe(writer):
    log, logger = writer(), loguru.logger
    sink = logger.add(log.handler(), format=lambda _: "{message}")
    with log.run("w"):
        logger.success("paid {}", 7)
        with logger.catch(message="no luck"):
            raise KeyError("a")
    logger.remove(sink)
    paid, failure = log.runs[0]["logs"]
    assert (paid["level"], paid["message"], failure["level"]) == ("INFO", "paid 7", "ERROR")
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
