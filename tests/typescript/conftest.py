import subprocess

import pytest

from tests.support.paths import ROOT
from tests.typescript.programs import Programs


@pytest.fixture(params=["sqlite"])
def database_url(database_url):
    """The client cannot tell which database the service has."""
    return database_url


@pytest.fixture
def api(serve):
    return serve(workers=1)


@pytest.fixture(scope="session")
def built_client():
    """`make test` has built it already, so that parallel workers find nothing to do."""
    subprocess.run(["make", "--silent", "client-ts/dist"], cwd=ROOT, check=True)


@pytest.fixture
def programs(built_client, api, cache_server, tmp_path):
    return Programs(tmp_path, RP_DAG_URL=api.url, RP_DAG_CACHE_URL=cache_server.url)
