-- When each runtime listened, and for what. `span` is a `Span` of domain/triggers/listening.py as
-- JSON. The rows outlast their runtimes, and each new one prunes those that ended first.
CREATE TABLE runtime_spans (
    name text COLLATE "C" NOT NULL,
    number bigint NOT NULL,
    until_ms bigint NOT NULL,
    span text NOT NULL,
    PRIMARY KEY (name, number)
);
