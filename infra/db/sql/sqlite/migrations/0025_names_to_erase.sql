-- Names that an erasure has asked the projector to take out of the counts. Each row is deleted with
-- its name. See Name in domain/log/names.py.
CREATE TABLE names_to_erase (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    workflow TEXT NOT NULL,
    name TEXT NOT NULL
) STRICT;
