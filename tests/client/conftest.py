import pytest


@pytest.fixture(params=["sqlite"])
def database_url(database_url):
    """The client cannot tell which database the service has."""
    return database_url


@pytest.fixture
def api(serve):
    return serve(workers=1)
