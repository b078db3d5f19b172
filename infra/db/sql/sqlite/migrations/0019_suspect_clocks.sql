-- Workflows whose entries disagree with rp-dag's clock. See SuspectClock in domain/log/clocks.py.
CREATE TABLE suspect_clocks (
    workflow TEXT PRIMARY KEY,
    names_trigger INTEGER NOT NULL,  -- 1 if the latest run that changed this row named its trigger.
    offset_ms REAL NOT NULL,
    in_seconds INTEGER NOT NULL,
    first_at REAL NOT NULL,
    last_at REAL NOT NULL,
    readings INTEGER NOT NULL,
    seen_right INTEGER NOT NULL
) STRICT;
