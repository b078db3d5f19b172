"""`--wait`: after an edit of the triggers, waiting until the runtimes that run them have it."""

import time
from typing import Any, NamedTuple, Self

import click
import msgspec

from domain.errors import counted, quoted
from domain.times import duration_ms
from domain.triggers.runtime_report import RuntimeReport, can_run
from rp_dag.cli.options import Session
from rp_dag.cli.output import note
from rp_dag.cli.runtimes import note_if_incomplete, reasons_of
from rp_dag_client import ApiError, Document

_POLL_SECONDS = 0.2


Runtime = dict[str, Any]


class Edit(NamedTuple):
    """What is waited for."""

    revision: int | None  # None stands for the stream's latest.
    scripts: list[str]  # Before and after: a runtime must also learn to stop firing.
    enabled_scripts: list[str]  # Each needs a runtime that can run it.

    @classmethod
    def of_plan(cls, plan: Document) -> Self:
        return cls(plan["revision"], plan["scripts"], plan["enabledScripts"])

    @classmethod
    def of_trigger(cls, before: dict[str, Any] | None, after: dict[str, Any] | None) -> Self:
        scripts = [trigger["script"] for trigger in (before, after) if trigger]
        enabled_scripts = [after["script"]] if after and after["enabled"] else []
        return cls(after["revision"] if after else None, scripts, enabled_scripts)


class _Seconds(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if (milliseconds := duration_ms(value)) is None:
            self.fail(f"{value!r} is not a duration such as 30s or 2m", param, ctx)
        return milliseconds / 1000


wait_option = click.option(
    "--wait",
    type=_Seconds(),
    help="Fail unless, within this, the runtimes that can run it have the edit.",
)


def refuse_wait_in_dry_run(wait: float | None, dry_run: bool) -> None:
    if dry_run and wait is not None:
        raise click.UsageError("A dry run makes no edit to --wait for")


def wait_for_runtimes(session: Session, wait: float | None, edit: Edit) -> None:
    """Does nothing without --wait."""
    if wait is None:
        return
    try:
        answer, edit = _poll(session, time.monotonic() + wait, edit)
    except ApiError as error:
        raise click.ClickException(
            f"The edit is saved, but the runtimes cannot be listed: {error}"
        ) from None
    note_if_incomplete(answer)
    if not answer["items"]:
        raise click.ClickException(
            "The edit is saved, but no runtime is listed, so none is known to have it"
        )
    concerned, lacking, unserved = _progress(answer["items"], edit)
    for runtime in lacking:
        note(f"{runtime['name']} ({runtime['state']}): {reasons_of(runtime)}")
    if unserved:
        scripts = ", ".join(map(quoted, unserved))
        raise click.ClickException(f"The edit is saved, but no listed runtime can run {scripts}")
    if lacking:
        raise click.ClickException(
            f"The edit is saved, but {len(lacking):,} of {counted(len(concerned), 'runtime')} "
            f"did not report revision {edit.revision} in time"
        )
    if not concerned:
        note("No listed runtime can run its scripts, so there is none to wait for.")
        return
    which = "" if len(concerned) == len(answer["items"]) else " that can run it"
    note(f"Revision {edit.revision} has reached every listed runtime{which} ({len(concerned):,}).")
    for runtime in concerned:
        if _codes(runtime) - {"old_revision"}:
            note(f"Warning: {runtime['name']} has the edit, but {reasons_of(runtime)}.")


def _poll(session: Session, deadline: float, edit: Edit) -> tuple[Document, Edit]:
    """The list once the edit is live or the list is empty, or as it is at the deadline."""
    while True:
        try:
            answer = session.api.runtimes()
        except ApiError as error:
            is_outage = error.status is None or error.status >= 500
            if not is_outage or time.monotonic() >= deadline:
                raise
        else:
            if edit.revision is None:
                edit = edit._replace(revision=answer["revision"])
            _, lacking, unserved = _progress(answer["items"], edit)
            if time.monotonic() >= deadline or not (answer["items"] and (lacking or unserved)):
                return answer, edit
        time.sleep(_POLL_SECONDS)


def _progress(listed: list[Runtime], edit: Edit) -> tuple[list[Runtime], list[Runtime], list[str]]:
    """The runtimes that the edit concerns, those that lack it, and the scripts that none runs."""
    reports = [msgspec.convert(runtime, RuntimeReport) for runtime in listed]
    concerned = [
        runtime
        for runtime, report in zip(listed, reports, strict=True)
        if not edit.scripts or any(can_run(report, script) for script in edit.scripts)
    ]
    unserved = [s for s in edit.enabled_scripts if not any(can_run(r, s) for r in reports)]
    return concerned, [r for r in concerned if not _has(r, edit.revision or 0)], unserved


def _has(runtime: Runtime, revision: int) -> bool:
    # A higher number from a history that was lost does not include this edit.
    held = runtime["revision"]
    return held is not None and held >= revision and "diverged" not in _codes(runtime)


def _codes(runtime: Runtime) -> set[str]:
    return {reason["code"] for reason in runtime["reasons"]}
