"""Without the GIL, another thread can act between any two items that a built-in function reads."""

import builtins
import logging

import pytest

from rp_dag_client import LogWriter
from rp_dag_client._writer import entries, secret_memory


@pytest.fixture
def interleave(monkeypatch):
    """Has `other_thread` act once in the middle of each collection that the module reads."""

    def install(module, other_thread):
        def interrupted(items):
            for index, item in enumerate(items):
                yield item
                if index == 1:
                    other_thread()

        for name in ("list", "sorted"):
            read = getattr(builtins, name)
            monkeypatch.setattr(
                module, name, lambda items, read=read: read(interrupted(items)), raising=False
            )

    return install


@pytest.mark.parametrize("count", [10, 70, 500])
def test_lines_are_read_while_another_thread_adds_more(interleave, count):
    log, logger = LogWriter.in_memory(), logging.Logger("shop")
    logger.addHandler(log.handler())
    with log.run("w") as run, run.node("a"):
        for n in range(count):
            logger.info("%d", n)
        interleave(entries, lambda: logger.info("meanwhile"))
        shown = log.runs[0]["nodes"][0]["logs"]
    assert sum(line.get("omitted", 1) for line in shown) >= count
    assert shown[0]["message"] == "0"


def test_a_secret_that_is_learned_while_others_are_forgotten_is_kept(interleave):
    memory, meanwhile = secret_memory.SecretMemory(), ["made-up-late"]
    interleave(secret_memory, lambda: meanwhile and memory.remember(meanwhile.pop()))
    for n in range(secret_memory.MAX_REMEMBERED * 5 // 4):
        memory.remember(f"made-up-{n}")
    assert "made-up-late" in memory.known()
    assert len(memory.known()) <= secret_memory.MAX_REMEMBERED + 1
