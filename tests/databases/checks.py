"""Whether a database can be written to, as its probe says and as a commit finds."""

from contextlib import closing, contextmanager

from domain.errors import UnavailableError
from infra.db import connect
from tests.support.entries import node, run


def obstacle(database):
    try:
        database.check_writable()
    except UnavailableError as error:
        return error.cause
    return None


def writes(api):
    commit = api.request("POST", "/v1/commits", {"keys": api.put(run("r"), node("r", 1))})
    assert commit.status in (200, 503)
    return commit.status == 200


@contextmanager
def opened(url):
    with closing(connect.open_database(url, session_state=True)) as database:
        yield database
