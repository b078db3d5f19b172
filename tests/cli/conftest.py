import pytest

from tests.support.cli import Cli


@pytest.fixture(params=["sqlite"])
def database_url(database_url):
    """The command line sees only the API, which tests/api holds to both databases."""
    return database_url


@pytest.fixture
def api(serve):
    """A real process, since the command line reaches it over HTTP."""
    return serve(workers=1)


@pytest.fixture
def cli(api):
    return Cli(api.url)
