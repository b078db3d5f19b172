"""What the log should hold and count, by the rules in docs/runs.md and docs/retention.md.

It is plain dictionaries, and shares no code with the service.
"""

from collections import Counter
from dataclasses import dataclass, field

RECORD = 0  # A run's own entry stands among its nodes, under this seq.
BLOCKED_FOR_MS = 24 * 3_600_000


@dataclass
class Run:
    entries: dict[int, dict] = field(default_factory=dict)
    # By seq: the child that a node names, or the parent that the record names.
    links: dict[int, str | None] = field(default_factory=dict)
    starts: set[int] = field(default_factory=set)  # Of every attempt whose record has arrived.

    @property
    def record(self):
        return self.entries.get(RECORD)

    @property
    def seqs(self):
        return sorted(self.entries.keys() - {RECORD})

    @property
    def node_count(self):
        return (self.record or {}).get("nodeCount")

    @property
    def attempt_start(self):
        """It is 0 unless something shows that the id was used before."""
        has_extra_nodes = self.node_count is not None and max(self.entries) > self.node_count
        return max(self.starts) if len(self.starts) > 1 or has_extra_nodes else 0

    def is_left_over(self, seq):
        may_be_old = len(self.starts) > 1 or seq > (self.node_count or 0)
        return may_be_old and self.entries[seq]["startedAt"] < self.attempt_start

    def facts(self):
        """By seq, some of what its own tree derives about a row. What is absent is 0."""
        facts, last = {}, 0
        for seq in self.seqs:
            is_old, outer = self.is_left_over(seq), self.entries[seq].get("parentSeq")
            is_inside = outer in facts and self.is_left_over(outer) == is_old
            facts[seq] = {
                "earlierAttempt": is_old,
                "level": facts[outer]["level"] + 1 if is_inside else 0,
                "gap": 0 if is_old else seq - last - 1,
                "lostTail": 0,
            }
            last = last if is_old else seq
        if last:
            facts[last]["lostTail"] = max((self.node_count or 0) - last, 0)
        return facts


@dataclass(eq=False)
class Tree:
    """Runs that a link has joined. They are pinned, pruned and erased together."""

    ids: set[str]
    heard_at: int = 0
    pinned: bool = False


def place_of(key):
    """The run's id and the seq in a cache key."""
    _, _, run_id, *_, last = key.split(":")
    return run_id, RECORD if last == "exec" else int(last)


def is_open(entry):
    return entry.get("status", entry.get("state")) == "running"


def link_of(entry):
    return entry.get("parentExecutionId") or entry.get("childExecutionId")


class LogOracle:
    def __init__(self):
        self.runs = {}  # Every id in a kept tree, even one that is only linked to.
        self.tree_of = {}
        self.erased_at = {}
        self._ended = {}  # By id and start: the workflow and status of each attempt that ended.
        self._maybe_uncounted = set()  # Attempts that were erased before the projector saw them.
        self._unseen = set()

    @property
    def trees(self):
        return list(dict.fromkeys(tree for _, tree in sorted(self.tree_of.items())))

    def records(self, ids=None):
        ids = self.runs if ids is None else ids
        return {i: self.runs[i].record for i in sorted(ids) if self.runs[i].record}

    def commit(self, entries, now):
        entries = [(*place_of(key), entry) for key, entry in entries]
        blocked = self._block_children_of_erased_runs(entries, now)
        for run_id, seq, entry in entries:
            if run_id not in blocked:
                link = None if link_of(entry) in blocked else link_of(entry)
                self._join(run_id, link or run_id).heard_at = now
                self._store(run_id, seq, entry, link)

    def remove(self, tree):
        for run_id in tree.ids:
            del self.runs[run_id], self.tree_of[run_id]

    def erase(self, tree, at):
        self.remove(tree)
        self.erased_at |= dict.fromkeys(tree.ids, at)
        self._maybe_uncounted |= {attempt for attempt in self._unseen if attempt[0] in tree.ids}

    def note_all_counted(self):
        self._unseen.clear()

    def ended(self):
        """By workflow and status: the least and the most attempts that the figures may count."""
        sure = (how for key, how in self._ended.items() if key not in self._maybe_uncounted)
        return Counter(sure), Counter(self._ended.values())

    def running(self):
        """By workflow, likewise. A replay of a pruned attempt's opening entry is not counted."""
        sure, possible = Counter(), Counter()
        for run_id, record in self.records().items():
            attempt = run_id, record["startedAt"]
            if is_open(record):
                sure[record["workflow"], "running"] += attempt not in self._ended
                is_new = attempt not in self._ended or attempt in self._maybe_uncounted
                possible[record["workflow"], "running"] += is_new
        return sure, possible

    def rows(self, root_id):
        """The run's tree: depth first, with each run expanded once."""
        below = self._descendants(root_id)
        named = {root_id} | {self.runs[i].links[seq] for i in below for seq in self.runs[i].seqs}
        expanded = set()

        def expand(run_id, depth):
            expanded.add(run_id)
            run = self.runs[run_id]
            for seq in run.seqs:
                yield run.entries[seq] | {"depth": depth, "executionId": run_id}
                child_id = run.links[seq] or self._child_by_name(run_id, seq, below - named)
                if child_id and child_id not in expanded:
                    yield from expand(child_id, depth + 1)

        return list(expand(root_id, 0))

    def _store(self, run_id, seq, entry, link):
        run, start = self.runs[run_id], entry["startedAt"]
        old = run.entries.get(seq)
        # A later attempt wins. Within an attempt, nothing reopens what has closed.
        if not old or (start, not is_open(entry)) >= (old["startedAt"], not is_open(old)):
            run.entries[seq], run.links[seq] = entry, link
        if seq == RECORD:
            run.starts.add(start)
        if seq == RECORD and not is_open(entry):
            if (run_id, start) not in self._ended or (run_id, start) in self._maybe_uncounted:
                self._unseen.add((run_id, start))
            self._maybe_uncounted.discard((run_id, start))
            self._ended[run_id, start] = entry["workflow"], entry["status"]

    def _join(self, *run_ids):
        for run_id in run_ids:
            self.runs.setdefault(run_id, Run())
        trees = [self.tree_of.get(run_id) or Tree({run_id}) for run_id in run_ids]
        joined = Tree(
            ids=set().union(*(tree.ids for tree in trees)),
            pinned=any(tree.pinned for tree in trees),
        )
        self.tree_of |= dict.fromkeys(joined.ids, joined)
        return joined

    def _block_children_of_erased_runs(self, entries, now):
        """Gives every id whose entries are discarded. A commit erases no run above or beside."""
        calls = [
            (link_of(entry), run_id) if seq == RECORD else (run_id, link_of(entry))
            for run_id, seq, entry in entries
            if link_of(entry)
        ]
        while True:
            blocked = {i: at for i, at in self.erased_at.items() if now - at < BLOCKED_FOR_MS}
            new = (c for c in calls if c[0] in blocked and c[1] not in blocked)
            if not (call := next((c for c in new if self._goes_with_its_parent(c[1])), None)):
                return blocked
            self.erase(self._join(call[1]), blocked[call[0]])

    def _goes_with_its_parent(self, run_id):
        if not (tree := self.tree_of.get(run_id)):
            return True
        below = self._descendants(run_id) - {run_id}
        return not tree.pinned and self.records(tree.ids).keys() <= below

    def _descendants(self, root_id):
        found = [root_id]
        for run_id in found:
            run = self.runs[run_id]
            children = [run.links[seq] for seq in run.seqs]
            children += [i for i, other in self.runs.items() if other.links.get(RECORD) == run_id]
            found += {i for i in children if i and i not in found}
        return set(found)

    def _child_by_name(self, run_id, seq, unnamed):
        """The run that names this node as its `parentNode`, if both are of the latest attempt."""
        run, node = self.runs[run_id], self.runs[run_id].entries[seq]
        for child_id, record in self.records(unnamed).items():
            under = self.runs[child_id].links[RECORD], record.get("parentNode")
            began = min(node["startedAt"], record["startedAt"])
            if under == (run_id, node["node"]) and began >= run.attempt_start:
                return child_id
        return None
