"""Errors as scripts read them, and the advice that comes with them."""

import json
import socket

import pytest

from tests.support.cli import Cli


@pytest.fixture
def closed_url():
    """A port of our own, on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def error_of(cli, *arguments):
    result = cli.run(*arguments)
    assert result.out == ""
    return result.returncode, json.loads(result.err.splitlines()[-1])


def test_with_json_an_error_has_a_code(cli):
    for arguments, exit_code, code in [
        (("runs", "show", "absent", "--json"), 1, "NOT_FOUND"),
        (("--json", "triggers", "show", "absent"), 1, "NOT_FOUND"),
        (("runs", "list", "--label", "no-value", "--json"), 1, "BAD_REQUEST"),
        (("runs", "list", "--no-such-option", "--json"), 2, "USAGE"),
    ]:
        exited, error = error_of(cli, *arguments)
        assert (exited, error["code"], bool(error["detail"])) == (exit_code, code, True)
    assert cli.fails("runs", "show", "--", "--json").startswith("rp-dag: ")


def test_advice_about_the_address_fits_where_it_came_from(closed_url):
    cli = Cli(closed_url)
    exit_code, error = error_of(cli, "status", "--json")
    assert (exit_code, error["code"]) == (1, "UNREACHABLE")
    assert error["detail"].endswith("Check that it is running, and that RP_DAG_URL is right")
    assert cli.fails("status", f"--url={closed_url}").endswith("that --url is right\n")


def test_advice_about_the_token_fits_whether_there_is_one(serve):
    url = serve({"ACCESS_JWT_SECRET": "s" * 40}, workers=1).url
    _, error = error_of(Cli(url), "status", "--json")
    assert error["code"] == "UNAUTHORIZED_MISSING_TOKEN"
    assert "Set RP_DAG_TOKEN" in error["detail"]
    _, error = error_of(Cli(url, RP_DAG_TOKEN="stale"), "status", "--json")
    assert error["code"] == "UNAUTHORIZED_INVALID_TOKEN"
    assert "came from RP_DAG_TOKEN" in error["detail"]
