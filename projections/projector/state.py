"""What the projector reads before each step, to learn which work is due."""

from typing import NamedTuple

from projections.sql import Session


class State(NamedTuple):
    fencing_token: int
    opened: int  # How many runs have ever been stored.
    judged: int  # What `opened` was at retention's last pass.
    strays: int  # How many runs have sent only nodes since that pass.
    journal_due: bool  # Erased text may be left in the database's journal.
    has_pending: bool  # Some commits are still to be summarised.
    has_hidden: bool  # Some pruned or erased runs are still to be deleted.
    has_erased_names: bool  # Some erased names are still to be taken out of the counts.


def read_state(session: Session) -> State:
    sql = """
        SELECT fencing_token, opened, judged, strays, journal_due = 1,
            EXISTS (SELECT 1 FROM pending_runs),
            EXISTS (SELECT 1 FROM members WHERE state IN ('pruning', 'erasing')),
            EXISTS (SELECT 1 FROM names_to_erase)
        FROM projector CROSS JOIN run_counts
    """
    return State._make(session.rows(sql)[0])
