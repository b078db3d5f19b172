-- When each runtime listened, and for what. `span` is a `Span` of domain/triggers/listening.py as
-- JSON. The rows outlast their runtimes, and each new one prunes those that ended first.
CREATE TABLE runtime_spans (
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    until_ms INTEGER NOT NULL,
    span TEXT NOT NULL,
    PRIMARY KEY (name, number)
) STRICT;
