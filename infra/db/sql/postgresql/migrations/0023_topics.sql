-- The topic of the event that fired each run. It is apart from `summaries`, so a filter reads little.
-- Migration 0018, of the same release, has every kept run summarised again, which fills it.
CREATE TABLE topics (
    start float8 NOT NULL,
    run_id text COLLATE "C" NOT NULL UNIQUE,
    segments text COLLATE "C" NOT NULL,  -- See `numbered_segments` in domain/topic_patterns.py.
    PRIMARY KEY (start, run_id)
);
