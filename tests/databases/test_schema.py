"""Each database's schema.sql describes what its migrations build."""

import re
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from infra.db import connect
from tests.support.databases import open_sqlite

ROOT = Path(__file__).parents[2]

POSTGRESQL_PARTS = """
    WITH tables AS (
        SELECT * FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind NOT IN ('i', 'S')
    )
    SELECT concat_ws(
        ' ', relname || ':', 'kind', relkind, 'persistence', relpersistence,
        'replica identity', relreplident, reloptions
    ) FROM tables
    UNION ALL
    SELECT concat_ws(
        ' ', table_name || ':', column_name, udt_name, 'COLLATE ' || collation_name,
        CASE is_nullable WHEN 'NO' THEN 'NOT NULL' END, 'DEFAULT ' || column_default,
        'GENERATED ' || identity_generation, 'AS ' || generation_expression
    ) FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL
    SELECT relname || ': ' || pg_get_constraintdef(pg_constraint.oid)
    FROM pg_constraint JOIN tables ON tables.oid = conrelid
    UNION ALL
    -- An index that backs a constraint is covered above, and its name is PostgreSQL's choice.
    SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN tables ON tables.oid = indrelid
    WHERE indexrelid NOT IN (SELECT conindid FROM pg_constraint)
    UNION ALL
    SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL
    SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
"""


def on_one_line(sql):
    return " ".join(re.sub("--.*", "", sql).split())


def sqlite_structure(url, script):
    parts = set()
    with closing(open_sqlite(url)) as connection:
        connection.execute(script)
        for kind, name, sql in connection.execute(
            "SELECT type, name, sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'"
        ):
            if kind == "table":
                body, options = re.fullmatch(r"[^(]*\((.*)\)(.*)", on_one_line(sql)).groups()
                clauses = re.split(r",(?![^()]*\))", body)  # At commas outside brackets.
                parts |= {f"{name}: {clause.strip()}" for clause in [*clauses, options]}
            else:
                parts.add(on_one_line(sql))
    return parts


def postgresql_structure(url, script):
    with psycopg.connect(url) as connection:
        connection.execute(script)
        return {on_one_line(part) for (part,) in connection.execute(POSTGRESQL_PARTS)}


@pytest.mark.parametrize(
    ("dialect", "structure"), [("sqlite", sqlite_structure), ("postgresql", postgresql_structure)]
)
def test_the_schema_file_shows_what_the_migrations_build(request, dialect, structure):
    """The order of columns is not compared, so the file may list them as reads best."""
    path = f"infra/db/sql/{dialect}/schema.sql"
    databases = request.getfixturevalue(f"{dialect}_databases")
    with databases.new(migrated=False) as url:
        connect.migrate(url)
        built = structure(url, script="")
    with databases.new(migrated=False) as url:
        shown = structure(url, (ROOT / path).read_text("utf-8"))

    assert any(part.startswith("runs: workflow") for part in built)
    if built != shown:
        advice = f"{path} is out of date. Add what is marked +, and remove what is marked -:"
        changes = [f"+ {part}" for part in built - shown] + [f"- {part}" for part in shown - built]
        pytest.fail("\n".join([advice, *sorted(changes, key=lambda line: line[2:])]), pytrace=False)
