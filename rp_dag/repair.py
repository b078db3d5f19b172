"""`rp-dag history repair`: it works on the database itself, so it needs no running service."""

from contextlib import closing
from typing import cast

from domain.errors import SetupError
from domain.times import from_ms, now_ms
from domain.triggers.changes import Change, differences
from domain.triggers.repair import Repair, plan_repair
from domain.triggers.trigger_set import EditMetadata, TriggerSet
from domain.triggers.verification import verify
from infra.db import connect
from infra.db.trigger_store import TriggerStore
from projections.triggers.export import export_lines
from rp_dag.settings import naming_setting


def repair_history(url: str, actor: str, dry_run: bool) -> tuple[Repair, list[Change]] | None:
    """The repair, and what it changes since the last good revision. None if nothing is wrong."""
    with naming_setting("database_url"):
        if not dry_run:
            connect.migrate(url)
        elif connect.needs_migration(url):
            # A migration cannot be undone, and the release that is running would refuse the result.
            raise SetupError(
                "the database does not have this release's schema, and a dry run does not migrate "
                "it; use the release that the service runs, or upgrade the service first"
            )
    with closing(connect.open_database(url)) as database:
        store = TriggerStore(database)
        head = store.head()
        report = verify(export_lines(store, head))
        if not report.fault:
            return None
        last_good = TriggerSet.from_latest(store.last_of_each_trigger(report.revision))
        metadata = EditMetadata(actor, None, from_ms(now_ms()))
        repair = plan_repair(report.fault, last_good, store.scan(report.revision, head), metadata)
        events = cast(list[TriggerSet.Edited], repair.triggers.collect_events())
        if not dry_run:
            store.set_aside(report.fault, head, events, metadata)
        return repair, differences(last_good.triggers, repair.triggers.triggers)
