"""The one place where the parts are put together."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import falcon

from api.app import create_app
from api.service import Service
from domain.catalogue import Catalogue
from domain.commit import Committer
from domain.editing import TriggerEditor
from domain.retention import Retention
from domain.times import Clock, now_ms
from infra.bus import Bus
from infra.cache import Cache
from infra.databases import open_database
from infra.log_reader import SqlLogReader
from infra.log_writer import SqlLogWriter
from infra.trigger_store import TriggerStore
from projections.announcements import Announcements
from projections.history import History
from projections.runs import Runs
from projections.stats import Stats
from projections.trees import Trees
from projections.trigger_table import TriggerTable
from rp_dag.settings import Settings


@contextmanager
def open_app(
    settings: Settings, catalogue: Catalogue, clock: Clock = now_ms
) -> Iterator[falcon.App[falcon.Request, falcon.Response]]:
    """The application of one worker, on a database that has been migrated."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(open_database(settings.database)))
        cache = stack.enter_context(closing(Cache(settings.cache_url or "")))
        events, reader, writer = (
            TriggerStore(database),
            SqlLogReader(database),
            SqlLogWriter(database),
        )
        retention = stack.enter_context(closing(Retention(writer, settings.max_runs, clock)))
        table = TriggerTable(events, catalogue)

        probes: dict[str, Callable[[], object]] = {"database": events.head, "cache": cache.ping}
        announce = _tell_nobody
        if settings.bus_urls:
            bus = stack.enter_context(closing(Bus(settings.bus_urls, Announcements(events))))
            announce, probes["bus"] = bus.announce, bus.check

        yield create_app(
            Service(
                catalogue=catalogue,
                triggers=table,
                editor=TriggerEditor(events, table.latest, announce, clock),
                history=History(events),
                committer=Committer(cache, writer, retention, clock),
                runs=Runs(reader),
                trees=Trees(reader),
                stats=Stats(reader, clock),
                probes=probes,
            )
        )


def _tell_nobody(revision: int, trigger_ids: list[str]) -> None:
    """With no bus, runtimes find edits when they next poll."""
