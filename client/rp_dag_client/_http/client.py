"""The REST API as methods."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self
from urllib.parse import quote
from uuid import uuid4

from rp_dag_client._http.transport import Document, Token, Transport


class Client:
    """Each method is one route. Further keywords are its query parameters, in snake case.

    `url` and `token` default to RP_DAG_URL and RP_DAG_TOKEN. Failures raise ApiError, after
    `retries` further tries where repeating the request is safe. `token` may be a function, which
    is called before each request.

    `if_revision` is a revision or, safer, the etag of a fetched trigger or of a plan. With
    `strict`, an edit that would have warnings is refused.
    """

    def __init__(
        self,
        url: str | None = None,
        token: Token | None = None,
        *,
        timeout: float = 60,
        retries: int = 2,
    ) -> None:
        self._http = Transport(url, token, timeout, retries)
        self.url = self._http.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def workflows(self) -> Document:
        return self._get("/v1/workflows")

    def triggers(self, held: Document | None = None, **query: object) -> Document:
        """`held` is an earlier answer; it is returned itself if nothing has changed."""
        return self._get("/v1/triggers", held, **query)

    def trigger(self, trigger_id: str) -> Document:
        return self._get(_path("/v1/triggers", trigger_id))

    def create_trigger(
        self, fields: Mapping[str, Any], *, reason: str | None = None, strict: bool = False
    ) -> Document:
        once = {"Idempotency-Key": uuid4().hex}
        query = {"reason": reason, "strict": strict or None}
        return self._http.call("POST", "/v1/triggers", query=query, body=fields, headers=once)

    def update_trigger(
        self,
        trigger_id: str,
        fields: Mapping[str, Any],
        *,
        reason: str | None = None,
        if_revision: int | str | None = None,
        strict: bool = False,
    ) -> Document:
        path = _path("/v1/triggers", trigger_id)
        return self._edit("PATCH", path, fields, reason, if_revision, strict=strict or None)

    def delete_trigger(
        self, trigger_id: str, *, reason: str | None = None, if_revision: int | str | None = None
    ) -> None:
        self._edit("DELETE", _path("/v1/triggers", trigger_id), None, reason, if_revision)

    def apply_triggers(
        self,
        triggers: object,
        *,
        prune: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
        if_revision: int | str | None = None,
        strict: bool = False,
        take_over: bool = False,
    ) -> Document:
        """`triggers` is a list, or {"owner": ..., "triggers": [...]} for one owner's."""
        query = {"prune": prune, "dryRun": dry_run, "strict": strict or None}
        query["takeOver"] = take_over or None
        return self._edit("POST", "/v1/triggers/apply", triggers, reason, if_revision, **query)

    def restore_triggers(
        self,
        to: int | str | None = None,
        *,
        trigger_id: str | None = None,
        owner: str | None = None,
        dry_run: bool = False,
        reason: str | None = None,
        if_revision: int | str | None = None,
        strict: bool = False,
    ) -> Document:
        """`to` is a revision or a time. Without it, a deleted trigger returns as it last was."""
        query = {"to": to, "trigger": trigger_id, "owner": owner}
        query |= {"dryRun": dry_run, "strict": strict or None}
        return self._edit("POST", "/v1/triggers/restore", None, reason, if_revision, **query)

    def match(self, topic: str, **query: object) -> Document:
        return self._get("/v1/triggers/match", topic=topic, **query)

    def trigger_activity(self) -> Document:
        return self._get("/v1/stats/triggers")

    def runtimes(self) -> Document:
        """Which revision of the triggers each runtime holds."""
        return self._get("/v1/runtimes")

    def rollout(
        self,
        revision: int | None = None,
        scripts: Sequence[str] = (),
        enabled_scripts: Sequence[str] = (),
    ) -> Document:
        """Whether an edit is live on the runtimes that can run its scripts."""
        edit = {"revision": revision, "scripts": scripts, "enabledScripts": enabled_scripts}
        return self._http.call("POST", "/v1/triggers/rollout", body=edit)

    def report_runtime(self, name: str, report: Mapping[str, Any]) -> None:
        """Say which triggers a runtime holds. It replaces the last report of that name."""
        self._http.call("PUT", _path("/v1/runtimes", name), body=dict(report))

    def forget_runtime(self, name: str) -> None:
        """Take a runtime off the list until it next reports. An unknown name is no error."""
        self._http.call("DELETE", _path("/v1/runtimes", name))

    def history(self, **query: object) -> Document:
        return self._get("/v1/history", **query)

    def history_csv(self, **query: object) -> Iterator[bytes]:
        return self._http.stream("/v1/history", query | {"format": "csv"})

    def history_diff(
        self, start: int | str, end: int | str | None = None, *, owner: str | None = None
    ) -> Document:
        return self._get("/v1/history/diff", from_=start, to=end, owner=owner)

    def export_history(self, through: int | None = None) -> Iterator[bytes]:
        """JSON Lines, in chunks of any size."""
        return self._http.stream("/v1/history/export", {"through": through})

    def actions(self, **query: object) -> Document:
        """Who erased, pinned, resolved, muted or snoozed what, the newest first."""
        return self._get("/v1/actions", **query)

    def actions_csv(self, **query: object) -> Iterator[bytes]:
        return self._http.stream("/v1/actions", query | {"format": "csv"})

    def commit(self, keys: Sequence[str]) -> Document:
        return self._http.call("POST", "/v1/commits", body={"keys": keys})

    def runs(
        self, *, label: str | Sequence[str] | Mapping[str, object] | None = None, **query: object
    ) -> Document:
        """One page of runs. `label` is "NAME=VALUE", a list of those, or a mapping.

        `in_="nodes"` is the parameter `in`. A page may then be empty and still have a nextCursor.
        """
        return self._get("/v1/executions", label=_label_pairs(label), **query)

    def run(self, run_id: str) -> Document:
        return self._get(_path("/v1/executions", run_id))

    def run_event(self, run_id: str, *, earlier: int | None = None) -> Document:
        """The event that fired it. `earlier=1` gives that of the attempt before the latest."""
        return self._get(_path("/v1/executions", run_id, "event"), earlier=earlier)

    def node(self, run_id: str, seq: int) -> Document:
        return self._get(_path("/v1/executions", run_id, "nodes", str(seq)))

    def tree(self, run_id: str, held: Document | None = None, **query: object) -> Document:
        """One page of a run's tree."""
        return self._get(_path("/v1/executions", run_id, "tree"), held, **query)

    def tree_pages(self, run_id: str, **query: Any) -> Iterator[Document]:
        yield (page := self.tree(run_id, **query))
        # These concern the first page alone.
        query |= dict.fromkeys(("offset", "row", "before", "held"))
        while cursor := page["nextCursor"]:
            query["cursor"] = cursor
            yield (page := self.tree(run_id, **query))

    def why(self, run_id: str) -> Document:
        return self._get(_path("/v1/executions", run_id, "why"))

    def run_time(self, run_id: str, **query: object) -> Document:
        """Where its time went, against the usual. `critical_path=False` gives only the sums."""
        return self._get(_path("/v1/executions", run_id, "time"), **query)

    def run_diff(self, run_id: str, other_id: str | None = None) -> Document:
        """How it differs from another run: by default a recent, ordinary, successful one."""
        return self._get(_path("/v1/executions", run_id, "diff"), with_=other_id)

    def export_run(self, run_id: str, format: str = "json") -> Iterator[bytes]:
        """The whole tree as `json`, `otlp` or `otlp-lines`, in chunks of any size."""
        return self._http.stream(_path("/v1/executions", run_id, "export"), {"format": format})

    def pin_run(self, run_id: str, *, reason: str | None = None) -> Document:
        """Keep the run's whole tree from pruning."""
        return self._put(_path("/v1/executions", run_id, "pin"), reason=reason)

    def unpin_run(self, run_id: str, *, reason: str | None = None) -> None:
        self._delete(_path("/v1/executions", run_id, "pin"), reason=reason)

    def erase_run(
        self, run_id: str, *, tree: bool = False, dry_run: bool = False, reason: str | None = None
    ) -> Document:
        """Remove the run's whole tree for good. A child run or a pinned tree needs `tree`.

        The answer is empty, unless this is a dry run or runs that the tree `caused` remain.
        Never retried. If no answer came, `run` tells whether it was erased: it then raises a 410.
        """
        return self._erase(_path("/v1/executions", run_id), tree, dry_run, reason, {})

    def erase_runs(
        self,
        *,
        tree: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
        cursor: str | None = None,
        continues: str | None = None,
        **filters: object,
    ) -> Document:
        """Erase the trees of one page of `runs`. Pass its nextCursor as `cursor` until it is None.

        Without `tree`, a tree is left if it is pinned or only a child of it matches.
        Pass the last answer's `actionId` as `continues`, so that auditors see one action.
        """
        if "label" in filters:
            filters["label"] = _label_pairs(filters["label"])
        # Left out, an empty filter would widen the erasure. Sent blank, it is refused.
        query = {name: "" if v in (None, [], (), set()) else v for name, v in filters.items()}
        query |= {"cursor": cursor, "continues": continues}
        return self._erase("/v1/executions", tree, dry_run, reason, query)

    def confirm_erasure(
        self,
        plan: Mapping[str, object],
        *,
        tree: bool = False,
        reason: str | None = None,
        continues: str | None = None,
        planned_runs: int | None = None,
    ) -> Document:
        """Erase what a dry run of `erase_run` or `erase_runs` showed, and no more.

        A tree that has grown or was pinned since is left, and its item says `changed`.
        Pass the last answer's `actionId` as `continues`, so that auditors see one action.
        """
        body = dict(plan) if "items" in plan else {"items": [dict(plan)]}
        query: dict[str, object] = {"tree": tree or None, "reason": reason or None}
        query |= {"continues": continues, "plannedRuns": planned_runs}
        return self._http.call("POST", "/v1/erasures", query=query, body=body, repeatable=False)

    def errors(self, **query: object) -> Document:
        return self._get("/v1/errors", **query)

    def resolve_error(self, group_id: str, *, reason: str | None = None) -> Document:
        """Say that an error group is fixed. Only a later failure makes it a problem again."""
        return self._put(_path("/v1/errors", group_id, "resolution"), reason=reason)

    def unresolve_error(self, group_id: str, *, reason: str | None = None) -> None:
        self._delete(_path("/v1/errors", group_id, "resolution"), reason=reason)

    def mute_error(self, group_id: str, duration: str, *, reason: str | None = None) -> Document:
        """Keep an error group off the list of problems for a duration, such as "2h"."""
        return self._put(_path("/v1/errors", group_id, "mute"), for_=duration, reason=reason)

    def unmute_error(self, group_id: str, *, reason: str | None = None) -> None:
        self._delete(_path("/v1/errors", group_id, "mute"), reason=reason)

    def problems(self, **query: object) -> Document:
        """What needs attention. `snoozed=True` lists the problems that are snoozed instead."""
        return self._get("/v1/problems", **query)

    def snooze_problem(
        self, problem_id: str, duration: str, *, reason: str | None = None
    ) -> Document:
        """Keep a problem off the list and out of the alerts for a duration, such as "2h"."""
        return self._put(_path("/v1/problems", problem_id, "snooze"), for_=duration, reason=reason)

    def unsnooze_problem(self, problem_id: str, *, reason: str | None = None) -> None:
        self._delete(_path("/v1/problems", problem_id, "snooze"), reason=reason)

    def activity(self, **query: object) -> Document:
        return self._get("/v1/stats/activity", **query)

    def stats(self) -> Document:
        return self._get("/v1/stats")

    def workflow_stats(self, **query: object) -> Document:
        return self._get("/v1/stats/workflows", **query)

    def step_stats(self, workflow: str, **query: object) -> Document:
        return self._get("/v1/stats/steps", workflow=workflow, **query)

    def _get(self, path: str, held: Document | None = None, /, **query: object) -> Document:
        return self._http.call("GET", path, held, query=query)

    def _put(self, path: str, **query: object) -> Document:
        return self._http.call("PUT", path, query=query)

    def _delete(self, path: str, **query: object) -> None:
        self._http.call("DELETE", path, query=query)

    def _erase(
        self, path: str, tree: bool, dry_run: bool, reason: str | None, query: dict[str, object]
    ) -> Document:
        options = {"tree": tree, "dryRun": dry_run, "reason": reason}
        given = {name: value for name, value in options.items() if value}
        return self._http.call("DELETE", path, query=query | given, repeatable=dry_run)

    def _edit(
        self,
        method: str,
        path: str,
        body: object,
        reason: str | None,
        if_revision: int | str | None,
        **query: object,
    ) -> Document:
        guard = {} if if_revision is None else {"If-Match": _entity_tag(str(if_revision))}
        query["reason"] = reason
        # Never retried: if only the answer was lost, a retry would conflict with the first try.
        return self._http.call(
            method, path, query=query, body=body, headers=guard, repeatable=False
        )


def _path(collection: str, *segments: str) -> str:
    # HTTP libraries resolve the segments "." and "..", so the API also takes ";." and ";..".
    escaped = (quote(segment, safe="", errors="replace") for segment in segments)
    return "/".join([collection, *(f";{s}" if s in (".", "..") else s for s in escaped)])


def _label_pairs(label: object) -> object:
    if isinstance(label, Mapping):
        return [f"{name}={value}" for name, value in label.items()]
    return label


def _entity_tag(version: str) -> str:
    """An ETag header comes with its quotes; a revision or a plan's etag does not."""
    return version if version.endswith('"') else f'"{version}"'
