"""The one place where the parts are put together."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import falcon

from api.app import create_app
from api.guard import Guard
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
from infra.tokens import Tokens
from infra.trigger_store import TriggerStore
from projections.announcements import Announcements
from projections.causes import Causes
from projections.exports import Exports
from projections.history import History
from projections.known_trees import KnownTrees
from projections.runs import Runs
from projections.silence import Silence
from projections.stats import Stats
from projections.tree_pages import TreePages
from projections.trees import Trees
from projections.trigger_table import TriggerTable
from rp_dag.settings import Settings


@contextmanager
def open_app(
    settings: Settings, catalogue: Catalogue, tokens: Tokens, clock: Clock = now_ms
) -> Iterator[falcon.App[falcon.Request, falcon.Response]]:
    """The application of one worker, on a database that has been migrated."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(open_database(settings.database)))
        cache = stack.enter_context(closing(Cache(settings.cache_url or "")))
        events = TriggerStore(database)
        reader, writer = SqlLogReader(database), SqlLogWriter(database)
        retention = stack.enter_context(closing(Retention(writer, settings.max_runs, clock)))
        table = TriggerTable(events, catalogue)

        probes: dict[str, Callable[[], object]] = {"database": events.head, "cache": cache.ping}
        announce = _tell_nobody
        if settings.bus_urls:
            bus = stack.enter_context(closing(Bus(settings.bus_urls, Announcements(events))))
            announce, probes["bus"] = bus.announce, bus.check

        known, silence = KnownTrees(), Silence(clock, settings.silent_after_ms)
        service = Service(
            clock=clock,
            catalogue=catalogue,
            triggers=table,
            editor=TriggerEditor(events, table.latest, announce, clock),
            history=History(events, table, clock),
            committer=Committer(cache, writer, retention, clock),
            runs=Runs(reader, silence),
            trees=Trees(reader, known),
            pages=TreePages(reader, known, silence),
            causes=Causes(reader, known, silence),
            exports=Exports(reader, known, silence),
            stats=Stats(reader, clock),
            totals=reader.totals,
            probes=probes,
        )
        authenticate = tokens.caller if tokens.required else None
        yield create_app(service, Guard(authenticate, settings.origins, not settings.no_auth))


def _tell_nobody(revision: int, trigger_ids: list[str]) -> None:
    """With no bus, runtimes find edits when they next poll."""
