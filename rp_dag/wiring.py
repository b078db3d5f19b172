"""The one place where the parts are put together."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import falcon

from api.app import create_app
from api.middleware.access_control import AccessControl
from api.service import Service
from domain.log.commit import Committer
from domain.log.erasure import Eraser
from domain.log.error_marks import ErrorMarks
from domain.log.pins import Pins
from domain.snoozes import Snoozes
from domain.times import Clock, now_ms
from domain.triggers.catalogue import Catalogue
from domain.triggers.editing import TriggerEditor
from domain.triggers.runtime_registry import RuntimeRegistry
from infra import projector_thread
from infra.bus import Bus
from infra.cache import Cache
from infra.db.connect import open_database
from infra.db.error_mark_store import SqlErrorMarkStore
from infra.db.log_store import SqlLogStore
from infra.db.runtime_store import SqlRuntimeStore
from infra.db.snooze_store import SqlSnoozeStore
from infra.db.tree_store import open_tree_store
from infra.db.trigger_store import TriggerStore
from infra.tokens import Tokens
from projections.actions import Actions
from projections.owners import Owners
from projections.problems.details import problem_details
from projections.problems.listing import Problems
from projections.projector.fencing import FencedDatabase
from projections.projector.lag import Lag
from projections.projector.projector import Projector
from projections.runs.erasure_plans import ErasurePlans
from projections.runs.listing import Runs
from projections.runs.stats import Stats
from projections.sql import Access, Database
from projections.tree.reader import TreeReader
from projections.tree.silence import Silence
from projections.triggers.history import History
from projections.triggers.runtimes import Runtimes
from projections.triggers.table import TriggerTable
from rp_dag.settings import Settings


@contextmanager
def open_app(
    settings: Settings, catalogue: Catalogue, tokens: Tokens, clock: Clock = now_ms
) -> Iterator[falcon.App[falcon.Request, falcon.Response]]:
    """The application of one worker, on a database that has been migrated."""
    with ExitStack() as stack:
        database = stack.enter_context(_open_database(settings, durable=True))
        cache = stack.enter_context(closing(Cache(settings.cache_url or "")))
        events = TriggerStore(database)
        limits = settings.limits
        lag = Lag(database, clock)
        table = TriggerTable(events, catalogue)

        probes: dict[str, Callable[[], object]] = {
            "database": database.check_writable,
            "cache": cache.check,
        }
        announce = _announce_nothing
        if settings.bus_urls:
            bus = stack.enter_context(closing(Bus(settings.bus_urls, events)))
            announce, probes["bus"] = bus.announce, bus.check

        silence = Silence(clock, settings.silent_after_ms)
        runtimes = Runtimes(database, events, table, clock)
        owners = Owners(table)
        runs = Runs(database, lag, silence, owners.origins_of)
        read, write = (
            partial(open_tree_store, database, a) for a in (Access.READ, Access.WRITE_LOG_ALONE)
        )
        problems = Problems(
            table, events, runtimes, database, lag, silence, limits, clock, started_at=clock()
        )
        service = Service(
            clock=clock,
            catalogue=catalogue,
            events=events,
            triggers=table,
            editor=TriggerEditor(
                events, table.whole_latest, announce, clock, catalogue.warnings_for
            ),
            history=History(events, table, clock),
            owners=owners,
            runtimes=runtimes,
            runtime_registry=RuntimeRegistry(SqlRuntimeStore(database), clock),
            committer=Committer(cache, SqlLogStore(database), limits, clock),
            pins=Pins(read, write, limits),
            erasure_plans=ErasurePlans(runs, database, lag),
            eraser=Eraser(read, write),
            error_marks=ErrorMarks(SqlErrorMarkStore(database), problems.require_own_error),
            problems=problems,
            snoozes=Snoozes(
                SqlSnoozeStore(database), partial(problem_details, problems), problems.require_own
            ),
            actions=Actions(database),
            lag=lag,
            runs=runs,
            trees=TreeReader(database, silence),
            stats=Stats(database, limits, clock),
            database=database,
            probes=probes,
        )
        tokens.follow_provider()
        authenticate = tokens.caller if tokens.required else None
        yield create_app(
            service, AccessControl(authenticate, settings.origins, not settings.no_auth)
        )


@contextmanager
def open_projector(settings: Settings, clock: Clock = now_ms) -> Iterator[Callable[[], bool]]:
    """Summarises and prunes in the background. Gives a function that says whether it is stuck."""
    with _open_database(settings, durable=False) as database:
        projector = Projector(FencedDatabase(database), settings.limits, clock)
        with projector_thread.running(projector) as is_stuck:
            yield is_stuck


def _open_database(settings: Settings, durable: bool) -> closing[Database]:
    session_state = not settings.database_pooler
    return closing(open_database(settings.database, session_state=session_state, durable=durable))


def _announce_nothing(revision: int, trigger_ids: list[str]) -> None:
    """With no bus, runtimes find edits when they next poll."""
