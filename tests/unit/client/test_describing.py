"""Describing a value runs none of its code, and is bounded whatever its size."""

import json
import tracemalloc
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import pytest
import sqlalchemy as sa
from sqlalchemy import orm

from rp_dag_client import LogWriter, step
from rp_dag_client._writer.values import freeze
from tests.unit.client.stored import entries_of


class Base(orm.MappedAsDataclass, orm.DeclarativeBase):
    pass


class Line(Base):
    __tablename__ = "lines"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    order_id: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey("orders.id"), init=False)


class Order(Base):
    __tablename__ = "orders"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    note: orm.Mapped[str]
    lines: orm.Mapped[list[Line]] = orm.relationship()


def described(value):
    return json.loads(bytes(freeze(value)))


def test_a_step_runs_no_query_and_no_flush():
    engine, statements, log = sa.create_engine("sqlite://"), [], LogWriter.in_memory()
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session, log.run("w"):
        session.add(order := Order(7, "new", [Line(1)]))
        session.commit()
        session.refresh(order, ["id", "note"])
        order.note, query = "pending", session.query(Order)
        sa.event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call))
        step(lambda order, query, session: order)(order, query, session)
        assert (statements, list(session.dirty)) == ([], [order])
        assert (len(order.lines), len(statements)) == (1, 2)  # What logging might have caused.
    engine.dispose()
    node, shown = entries_of(log)[1], {"id": 7, "note": "pending"}
    assert node["input"] == {"order": shown, "query": "<Query>", "session": "<Session>"}
    assert node["result"] == shown


def test_lazy_values_stay_unloaded():
    calls = []

    def load(*_):
        calls.append(1)
        return iter(())

    class Lazy:  # As Django's lazy objects and query sets are.
        __class__ = __dict__ = property(load)
        __getattribute__ = __iter__ = __len__ = __repr__ = __str__ = __bool__ = __eq__ = load
        __hash__ = object.__hash__

    class LazyList(list):
        __iter__ = __len__ = __getitem__ = load

    class LazyDict(dict):
        items = keys = __iter__ = __len__ = load

    class Remote(Mapping):
        __getitem__ = __iter__ = __len__ = load

    @dataclass
    class Report:
        id: int
        total: int

    report, rows = Report(1, 2), (n for n in range(3))
    del report.total
    Report.total = property(load)
    value = [Lazy(), {Lazy(): 1}, LazyList([1]), LazyDict(a=1), Remote(), report, rows]
    shown = ["<Lazy>", {"<Lazy>": 1}, [1], {"a": 1}, "<Remote>", {"id": 1}, "<generator>"]
    log = LogWriter.in_memory()
    with log.run("w"):
        step("get_token")(lambda *values: values[0])(*value)
    assert (entries_of(log)[1]["input"]["values"], calls, list(rows)) == (shown, [], [0, 1, 2])


def test_pandas_values():
    moment = pd.Timestamp("2026-03-05 10:00:00.000000001", tz="Europe/Berlin")
    frame = pd.DataFrame({"a": range(100_000)})
    assert described([moment, {moment: pd.NaT}, pd.Timedelta(90, "s"), frame, frame["a"]]) == [
        "2026-03-05T10:00:00.000000001+01:00",
        {"2026-03-05T10:00:00.000000001+01:00": None},
        "PT90S",
        "<DataFrame, shape (100000, 1)>",
        "<Series, shape (100000,)>",
    ]


@pytest.mark.parametrize(
    "large", [["x" * 50] * 100_000, "x" * 5_000_000, b"x" * 5_000_000], ids=type
)
@pytest.mark.parametrize("count", [1, 50])
def test_a_large_value_keeps_its_small_fields(large, count):
    rows = {f"rows{n}": large for n in range(count)}
    shown = described({"orderId": 7, **rows, "customer": {"name": "Ann"}})
    assert (shown["orderId"], shown["customer"]) == (7, {"name": "Ann"})
    assert all("<cut" in str(shown[name]) for name in rows)


def test_a_subclass_of_str_is_not_copied_whole():
    text = type("Markup", (str,), {})("x" * 30_000_000)
    tracemalloc.start()
    shown = described(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(text)
    assert shown.endswith("<cut>")


def test_a_value_within_the_limits_is_whole():
    value = {"text": "x" * 3_000_000, "rows": [{"id": n} for n in range(20_000)]}
    assert described(value) == value


def doubled(times, wrap):
    value = "x"
    for _ in range(times):
        value = wrap(value)
    return value


@dataclass
class Pair:
    left: object
    right: object


@pytest.mark.parametrize(
    "make",
    [
        lambda: [0] * 5_000_000,
        lambda: ["x" * 1_000_000] * 200,
        lambda: dict.fromkeys(range(500_000)),
        lambda: {"k" * 20_000_000: 1},
        lambda: set(range(500_000)),
        lambda: bytearray(20_000_000),
        lambda: doubled(90, lambda inner: [inner, inner]),
        lambda: doubled(90, lambda inner: Pair(inner, inner)),
        lambda: doubled(3000, lambda inner: {"a": inner}),
    ],
)
def test_memory_and_the_description_are_bounded(make):
    value = make()
    tracemalloc.start()
    text = bytes(freeze(value))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000
    assert len(text) < 100_000
    assert b"<cut" in text or b"nested too deeply" in text
