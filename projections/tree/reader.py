"""What every read of a tree starts from: the tree as it is now, from the worker's cache."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from domain.log.tree.facts import Findings, TreeFacts
from domain.log.tree.failures import RunFailures, find_failures
from domain.log.tree.folds import ShownRows, Subset
from domain.log.tree.run import RunHead
from domain.log.tree.tree import Tree
from projections.scope import request_scope
from projections.sql import Database, Session
from projections.tree.entries import StoredEntries
from projections.tree.loading import Version, load_changes, load_tree, version_of
from projections.tree.related import is_caught_above
from projections.tree.silence import Silence

_BYTES_A_NODE = 400
_BYTES_A_RUN = 2000
_MOST_BYTES = 80 * 2**20  # The tree that was read last stays at any size.
_MOST_TREES = 256
_LOCKS = 64

_Key = tuple[str, frozenset[str] | None]  # The root's id, and the workflows that the reader sees.


class CachedTree:
    """One version of a tree, and what has been worked out about it."""

    tree: Tree
    version: Version

    def __init__(
        self, session: Session, root_id: str, version: Version, older: "CachedTree | None"
    ) -> None:
        runs = load_changes(session, older.tree.runs, older.version, version) if older else None
        self.tree = Tree(runs or load_tree(session, root_id), root_id)
        self.version = version
        self.memory = _BYTES_A_NODE * len(self.tree.rows) + _BYTES_A_RUN * len(self.tree.runs)
        self._failures: Mapping[RunHead, RunFailures] = older._failures if older and runs else {}  # noqa: SLF001
        self._findings: Findings | None = None
        self._shown: ShownRows | None = None

    def findings(self, session: Session) -> Findings:
        """Worked out when first needed, since the original's whole tree has no use for them."""
        if not self._findings:
            tree, entries = self.tree, StoredEntries(session)
            self._failures = find_failures(
                tree.current_runs, tree.children, entries, self._failures
            )
            self._findings = Findings(
                tree, self._failures, is_caught_above(session, tree.root.head)
            )
        return self._findings

    def shown_rows(self, session: Session, subset: Subset) -> ShownRows:
        """The last answer is kept, since its next page is likely to be asked for."""
        if not (shown := self._shown) or shown.subset != subset:
            failed_rows = self.findings(session).failed_rows if subset.failures else ()
            self._shown = shown = ShownRows(self.tree, subset, failed_rows)
        return shown


class TreeReader:
    def __init__(self, database: Database, silence: Silence) -> None:
        self.database = database
        self.silence = silence
        self._recent: OrderedDict[_Key, CachedTree] = OrderedDict()
        self._recent_lock = threading.Lock()
        self._loading = [threading.Lock() for _ in range(_LOCKS)]

    @contextmanager
    def open(self, run_id: str) -> Iterator[tuple[Session, CachedTree]]:
        """The session's snapshot holds that very version of the tree."""
        key = run_id, request_scope.get().workflows
        with ExitStack() as stack:
            # One reader loads a tree for all. Its snapshot begins under the lock, so that it is
            # never older than the cached tree.
            with self._loading[hash(run_id) % _LOCKS]:
                session = stack.enter_context(self.database.session())
                with self._recent_lock:
                    cached = self._recent.pop(key, None)
                version = version_of(session, run_id)
                if not cached or cached.version != version:
                    cached = CachedTree(session, run_id, version, cached)
                self._remember(key, cached)
            yield session, cached

    def facts(self, session: Session, cached: CachedTree) -> TreeFacts:
        return TreeFacts(cached.findings(session), self.silence.cutoff())

    def _remember(self, key: _Key, cached: CachedTree) -> None:
        with self._recent_lock:
            self._recent[key] = cached
            memory = sum(tree.memory for tree in self._recent.values())
            while len(self._recent) > (1 if memory > _MOST_BYTES else _MOST_TREES):
                memory -= self._recent.popitem(last=False)[1].memory
