"""The demo's triggers, with a month of history."""

from contextlib import closing

import msgspec

from domain.times import DAY_MS, now_ms
from domain.triggers.catalogue import Catalogue
from domain.triggers.editing import Author, TriggerEditor
from domain.triggers.schedule import Expect
from domain.triggers.trigger import NO_PARAMS, TriggerFields
from infra.db.connect import open_database
from infra.db.trigger_store import TriggerStore
from projections.triggers.table import TriggerTable
from rp_dag.demo import workflows
from rp_dag.settings import Settings


def edit_past_triggers(settings: Settings) -> None:
    """Not over HTTP, where nobody can choose an edit's time or actor."""
    clock = [0.0]

    def by(actor: str, days_ago: float, reason: str) -> Author:
        clock[0] = now_ms() - days_ago * DAY_MS
        return Author(actor, reason)

    with closing(open_database(settings.database)) as database:
        events = TriggerStore(database)
        latest = TriggerTable(events, Catalogue([])).latest
        editor = TriggerEditor(events, latest, lambda *announcement: None, lambda: clock[0])

        def create(name: str, topic: str, script: str, author: Author, params: str = "") -> str:
            fields = TriggerFields(
                name=name, topic=topic, script=script, params=msgspec.Raw(params) or NO_PARAMS
            )
            return editor.create(fields, author).id

        launch = by("deploy-bot", 31, "First rollout")
        unpack = create(
            "Unpack uploads", "file.uploaded", workflows.UNPACK, launch, '{"keep":true}'
        )
        fulfil = create(
            "Fulfil orders", "order.paid", workflows.FULFIL, launch, '{"carrier":"post"}'
        )
        report = create("Nightly report", "clock.daily", workflows.REPORT, launch)
        create("Sync contacts", "crm.*.changed", "workflows/crm-sync.js", launch)
        invoices = create("Send invoices", "billing.day.closed", "workflows/invoices.js", launch)
        teams = by("deploy-bot", 20, "Each team applies its own file")
        editor.update(unpack, {"owner": "files"}, teams)
        editor.update(fulfil, {"owner": "shipping"}, teams)
        # Nothing publishes its topic, so it is overdue.
        editor.update(invoices, {"owner": "billing", "expect": Expect(every="25h")}, teams)
        trial = create(
            "Trial: index all", "file.>", workflows.INDEX, by("search-team", 14.2, "Trial")
        )
        editor.update(
            unpack,
            {"topic": "file.uploaded.>"},
            by("deploy-bot", 9.4, "Topics carry the bucket now"),
        )
        editor.delete(trial, by("search-team", 7.1, "Unpacking indexes each file already"))
        editor.update(report, {"enabled": False}, by("on-call", 2.3, "The warehouse is read-only"))
        editor.update(
            unpack,
            {"params": msgspec.Raw('{"keep":false,"maxFiles":50}')},
            by("on-call", 1.2, "Archives fill the disk"),
        )
        # This edit makes orders fail. docs/tutorial.md tracks down one like it.
        editor.update(
            fulfil,
            {"params": msgspec.Raw('{"carrier":"express"}')},
            by("shipping-team", 5 / 24, "Express is cheaper this month"),
        )
