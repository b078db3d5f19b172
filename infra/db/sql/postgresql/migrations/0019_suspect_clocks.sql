-- Workflows whose entries disagree with rp-dag's clock. See SuspectClock in domain/log/clocks.py.
CREATE TABLE suspect_clocks (
    workflow text COLLATE "C" PRIMARY KEY,
    names_trigger integer NOT NULL,  -- 1 if the latest run that changed this row named its trigger.
    offset_ms float8 NOT NULL,
    in_seconds integer NOT NULL,
    first_at float8 NOT NULL,
    last_at float8 NOT NULL,
    readings bigint NOT NULL,
    seen_right integer NOT NULL
);
