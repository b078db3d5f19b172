"""Fingerprints of deleted attempts, by which a replay is recognised and not counted again."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from projections.counts import model
from projections.counts.contributions import ByRun
from projections.counts.model import OUTCOMES
from projections.sql import Session

_EXPIRED_AT_ONCE = 5000


class Fingerprint(NamedTuple):
    second: int  # When it started. This keeps runs that are pruned together close in the index.
    digest: int


def fingerprint(run_id: str, start: float) -> Fingerprint:
    digest = blake2b(f"{run_id}\n{float(start)}".encode(), digest_size=7).digest()
    return Fingerprint(int(start // 1000), int.from_bytes(digest))


def fingerprints_of(runs: ByRun) -> list[Fingerprint]:
    """An attempt that had not ended was not counted, and may yet be."""
    return [
        fingerprint(run_id, attempt.start)
        for run_id, attempts in runs.items()
        for attempt in attempts
        if attempt.outcome in OUTCOMES
    ]


def pruned_among(session: Session, fingerprints: Sequence[Fingerprint]) -> set[Fingerprint]:
    # A fingerprint from before schema 14 has -1 for its start, which was not stored.
    sql = """
        WITH wanted (of_second, of_digest) AS (ROWS(bigint, bigint))
        SELECT of_second, of_digest FROM wanted
        WHERE (
            SELECT 1 FROM fingerprints
            WHERE start_second IN (of_second, -1) AND digest = of_digest LIMIT 1
        ) = 1
    """
    return set(map(Fingerprint._make, session.start(sql, fingerprints)()))


def add_fingerprints(session: Session, fingerprints: Sequence[Fingerprint], now: float) -> None:
    """Store these, and delete the oldest beyond MAX_FINGERPRINTS."""
    if not fingerprints:
        return
    [(last,)] = session.rows("SELECT coalesce(max(number), 0) FROM fingerprints")
    sql = """
        INSERT INTO fingerprints (number, start_second, digest, pruned_at)
        ROWS(bigint, bigint, bigint, bigint)
    """
    session.start(sql, [(n, *each, int(now)) for n, each in enumerate(fingerprints, last + 1)])
    surplus = last + len(fingerprints) - model.MAX_FINGERPRINTS
    session.rows("DELETE FROM fingerprints WHERE number <= :through", through=surplus)


def expire_fingerprints(session: Session, before: float) -> bool:
    """Delete some of those that were stored before then, and return whether there were any."""
    sql = """
        DELETE FROM fingerprints
        WHERE number < (SELECT min(number) FROM fingerprints) + :limit AND pruned_at < :before
        RETURNING number
    """
    return bool(session.rows(sql, before=int(before), limit=_EXPIRED_AT_ONCE))
