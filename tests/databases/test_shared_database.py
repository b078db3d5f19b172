"""A database that others own or share."""

import pytest

from domain.errors import SetupError
from infra.db import connect
from tests.databases.checks import obstacle, opened, writes
from tests.support.databases import on_postgres


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ("version text PRIMARY KEY", "'20240101120000'"),
        ("version bigint PRIMARY KEY, dirty boolean NOT NULL", "3, false"),
        ("version integer PRIMARY KEY", "1"),
        ("version integer PRIMARY KEY", "9999"),
        ("version integer PRIMARY KEY", None),
        ("name text", "'users'"),
    ],
)
def test_another_programs_migrations_are_left_alone(database_url, sql, start, columns, row):
    sql(f"CREATE TABLE schema_migrations ({columns})")
    if row:
        sql(f"INSERT INTO schema_migrations VALUES ({row})")
    before = sql("SELECT * FROM schema_migrations")
    assert start().create()["revision"] == 1
    assert writes(start())
    assert sql("SELECT * FROM schema_migrations") == before

    sql("INSERT INTO rp_dag_migrations VALUES (9999)")
    with pytest.raises(SetupError, match="newer release"):
        connect.migrate(database_url)


@on_postgres
def test_a_role_with_data_privileges_only(database_url, sql, start):
    connect.migrate(database_url)
    role = f"app_{database_url.rpartition('/')[2]}"
    sql(f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    sql(f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
    url = database_url.replace("//rp@", f"//{role}@")
    api = start(database_url=url)
    with opened(url) as database:
        assert obstacle(database) is None
        assert api.create()["revision"] == 1
        assert writes(api)
        assert api.get("/v1/stats/workflows")["items"][0]["total"] == 1

        sql(f"REVOKE UPDATE ON nodes FROM {role}")
        assert obstacle(database) == "the role lacks UPDATE on nodes"
        assert not writes(api)


@on_postgres
@pytest.mark.parametrize("chosen_by", ["role", "url"])
def test_the_tables_can_live_in_a_schema_of_their_own(database_url, sql, start, chosen_by):
    role = f"own_{database_url.rpartition('/')[2]}"
    sql(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA rp_dag AUTHORIZATION {role}")
    sql("CREATE TABLE runs (theirs text)")
    url = database_url.replace("//rp@", f"//{role}@")
    if chosen_by == "role":
        sql(f"ALTER ROLE {role} SET search_path = rp_dag")
    else:
        url += "?options=-csearch_path%3Drp_dag"

    assert start(database_url=url).create("first")["revision"] == 1
    api = start(database_url=url)

    assert api.create("second")["revision"] == 2
    assert writes(api)
    assert api.get("/readyz")["ready"]
    assert api.get("/v1/stats/workflows")["items"][0]["total"] == 1
    assert sql("SELECT id FROM rp_dag.runs") == [("r",)]
    in_public = """
        SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind <> 'i'
        UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    """
    assert sql(in_public) == [("runs",)]


@pytest.mark.parametrize(
    "password",
    [
        "alpha@omega",
        "alpha@omega@omega",
        "alpha@omega:omega",
        "alpha@omega%zz",
        "alpha@127.0.0.1:{port}/omega",
        "alpha@127.0.0.1:{port}?omega",
        "alpha@127.0.0.1:{port}?sslmode=omega",
    ],
)
@pytest.mark.parametrize("step", [connect.check_session_state, connect.migrate])
def test_no_part_of_an_unencoded_password_is_shown(postgres, password, step):
    url = postgres.url().replace("//rp@", f"//rp:{password.format(port=postgres.port)}@")
    with pytest.raises(SetupError, match="%40") as raised:
        step(url)
    assert "alpha" not in str(raised.value)
    assert "omega" not in str(raised.value)
    assert raised.value.__cause__ is None


def test_an_encoded_password_leaves_the_cause_in_the_error(postgres):
    with pytest.raises(SetupError, match='"absent" does not exist'):
        connect.migrate(postgres.url("absent").replace("//rp@", "//rp:alpha%40omega@"))
