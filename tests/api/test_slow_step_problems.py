"""Steps that got slower, in the list of problems."""

from tests.support.entries import T0, node, run
from tests.support.servers import wait_for

HOUR = 3_600_000


def problems(api, *keys):
    return [tuple(item[key] for key in keys) for item in api.get("/v1/problems")["items"]]


def test_a_step_that_got_slower(api, clock):
    first = T0 - T0 % HOUR + HOUR
    clock.advance(hours=101)
    for n in range(0, 400, 100):
        api.store(
            *(
                entry
                for n in range(n, n + 100)
                for at, took in [(first + n * HOUR // 4, (400 + n % 9) * (1 + (n >= 360)))]
                for entry in (
                    run(f"r{n}", started=at),
                    node(f"r{n}", 1, started=at, endedAt=at + took),
                )
            )
        )
    wait_for(lambda: clock.advance(1) or problems(api))
    assert problems(api, "kind", "since") == [("step_slower", first + 90 * HOUR)]
    clock.advance(hours=7 * 24)
    assert problems(api) == []
