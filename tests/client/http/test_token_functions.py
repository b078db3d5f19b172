"""A function in place of a token, for tokens that expire."""

import logging

import pytest

from infra.tokens import Tokens
from rp_dag_client import ApiError, Client, LogWriter, TriggerCache
from tests.conftest import CATALOGUE
from tests.support.servers import wait_for

SECURED = CATALOGUE | {"ACCESS_JWT_SECRET": "s" * 32}
mint = Tokens(SECURED, None).mint


class TokenFunction:
    """Gives or raises whatever `gives` holds."""

    def __init__(self, gives):
        self.gives, self.calls = gives, 0

    def __call__(self):
        gives, self.calls = self.gives, self.calls + 1
        if isinstance(gives, BaseException):
            raise gives
        return gives


@pytest.fixture
def secured(serve):
    api = serve(SECURED, workers=1)
    api.headers = {"Authorization": f"Bearer {mint('operator', 'someone', 600)}"}
    return api


def test_each_request_takes_the_current_token(secured):
    token, trigger = TokenFunction(mint("operator", "first", 600)), secured.create()
    with Client(secured.url, token) as client:
        client.update_trigger(trigger["id"], {"enabled": False})
        token.gives = mint("operator", "second", 600) + "\n"
        client.delete_trigger(trigger["id"])
        actors = {edit["actor"] for edit in secured.get("/v1/history")["items"]}
        assert actors == {"someone", "first", "second"}
        for token.gives, cause in [
            (mint("viewer", "late", -1), "has expired"),
            (None, "returned NoneType, not text"),
            ("a\nb", "characters that no token has"),
            (OSError("hunter2"), "function raised OSError$"),
        ]:
            with pytest.raises(ApiError, match=cause):
                client.triggers()


def test_what_cannot_give_a_token_is_refused_at_once():
    async def later():
        return "token"

    for wrong in (later, b"token"):
        with pytest.raises(TypeError, match="plain function"):
            Client(token=wrong)


def test_a_writer_keeps_its_log_until_it_has_a_token(secured, cache_server, caplog):
    caplog.set_level(logging.DEBUG)
    good, expired = mint("runtime", "r", 600), mint("runtime", "r", -1)
    token = TokenFunction(RuntimeError(good))
    with LogWriter(cache_server.url, url=secured.url, token=token) as log:
        for number, token.gives in enumerate([RuntimeError(good), SystemExit(1), expired]):
            with log.run("w", id=f"r{number}") as run, run.node("step"):
                calls = token.calls
            wait_for(lambda calls=calls: not log.flush(0.01) and token.calls > calls)
        token.gives = good
        assert log.flush(20)
        assert log.counts[1:] == (0, 0, 0)
    runs = secured.get("/v1/executions")["items"]
    assert {each["id"]: each["status"] for each in runs} == {f"r{n}": "done" for n in range(3)}
    assert "The token function raised RuntimeError" in caplog.text
    assert good not in caplog.text + secured.service.log.read_text()


def test_a_cache_keeps_its_triggers_until_it_has_a_token(secured, caplog):
    secured.create("First", "a")
    token = TokenFunction(mint("runtime", "r", 600))
    with TriggerCache(url=secured.url, token=token, refresh_seconds=0.05) as cache:
        token.gives = RuntimeError("hunter2")
        wait_for(lambda: "The token function raised RuntimeError" in caplog.text)
        secured.create("Second", "a")
        assert [trigger.name for trigger in cache.matching("a")] == ["First"]

        token.gives = mint("runtime", "r", 900)
        wait_for(lambda: [r["revision"] for r in secured.get("/v1/runtimes")["items"]] == [2])
        assert len(cache.matching("a")) == 2
    assert "hunter2" not in caplog.text
