"""`--wait`: after an edit of the triggers, waiting until the runtimes that run them have it."""

import time
from typing import Any, NamedTuple, Self

import click

from domain.times import duration_ms
from rp_dag.cli.options import Session
from rp_dag.cli.output import note
from rp_dag.cli.runtimes import reasons_of
from rp_dag_client import ApiError, Document

_POLL_SECONDS = 0.2
_REACHED = ("live", "unconfirmed")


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
        rollout = _poll(session, time.monotonic() + wait, edit)
    except ApiError as error:
        raise click.ClickException(
            f"The edit is saved, but the runtimes cannot be listed: {error}"
        ) from None
    for runtime in rollout["lacking"]:
        note(f"{runtime['name']} ({runtime['state']}): {reasons_of(runtime)}")
    message = rollout["message"]
    if rollout["state"] not in _REACHED:
        raise click.ClickException(f"The edit is saved, but {message[0].lower()}{message[1:]}")
    note(message)
    for runtime in rollout["troubled"]:
        note(f"Warning: {runtime['name']} has the edit, but {reasons_of(runtime)}.")


def _poll(session: Session, deadline: float, edit: Edit) -> Document:
    """The verdict once the runtimes have the edit or none is listed, or else at the deadline."""
    while True:
        try:
            rollout = session.api.rollout(*edit)
        except ApiError as error:
            is_outage = error.status is None or error.status >= 500
            if not is_outage or time.monotonic() >= deadline:
                raise
        else:
            if rollout["state"] in (*_REACHED, "unknown") or time.monotonic() >= deadline:
                return rollout
            edit = edit._replace(revision=rollout["revision"])
        time.sleep(_POLL_SECONDS)
