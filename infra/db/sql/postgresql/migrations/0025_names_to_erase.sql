-- Names that an erasure has asked the projector to take out of the counts. Each row is deleted with
-- its name. See Name in domain/log/names.py.
CREATE TABLE names_to_erase (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    kind text NOT NULL,
    workflow text NOT NULL,
    name text NOT NULL
);
