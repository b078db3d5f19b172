"""Which JetStream consumers the triggers need, and which of them fires an event.

A trigger has a consumer for each period in which it had one topic. A consumer is never changed,
so all members of a queue judge an event alike. docs/stream-protocol.md gives the reasons.
Times are epoch nanoseconds by the bus's clock, unless they are said to be the service's.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple, Self

from rp_dag_client._triggers.topics import covers, fires, overlap

SECOND = 10**9
# A member judges events only by a list of consumers that it asked for less than this long ago.
HANDOVER_SECONDS = 10
ACK_WAIT_SECONDS = 30.0
# A trigger that is this much older than its queue has presumably been firing from core NATS.
_LOOK_BACK_SECONDS = 3600
_EPOCH = datetime.fromtimestamp(0, UTC)


class Period(NamedTuple):
    """A time in which an enabled trigger had one topic. `since` is by the service's clock."""

    trigger_id: str
    revision: int
    topic: str
    since: int


class Consumer(NamedTuple):
    name: str
    trigger_id: str
    revision: int
    topic: str
    start: int
    created: int
    waiting: int = 0
    unacknowledged: int = 0
    redelivered: int = 0
    acknowledged_through: int = 0

    @classmethod
    def from_info(cls, info: Mapping[str, Any]) -> Self:
        period = json.loads(info["config"]["description"])
        return cls(
            info["name"],
            period["trigger"],
            period["revision"],
            period["topic"],
            nanoseconds(info["config"]["opt_start_time"]),
            nanoseconds(info["created"]),
            info["num_pending"],
            info["num_ack_pending"],
            info["num_redelivered"],
            info["ack_floor"]["stream_seq"],
        )

    def has_finished(self, sequence: int) -> bool:
        """Whether it has nothing left to do up to a sequence that the stream had reached."""
        return self.acknowledged_through >= sequence or not (self.waiting or self.unacknowledged)


def prefix_of(queue: str) -> str:
    return f"rp-dag_{re.sub(r'[^A-Za-z0-9-]', '-', queue[:32])}_{_digest(queue)[:8]}_"


def name_of(queue: str, period: Period) -> str:
    return prefix_of(queue) + _digest(f"{period.trigger_id} {period.revision} {period.topic}")[:16]


def config_of(queue: str, period: Period, start: int, subjects: Sequence[str]) -> dict[str, Any]:
    described = {"trigger": period.trigger_id, "revision": period.revision, "topic": period.topic}
    # NATS 2.9 refuses any other filter. Without one, `is_fired_by` does the filtering.
    can_filter = any(covers(s, period.topic) or covers(period.topic, s) for s in subjects)
    return {
        "durable_name": name_of(queue, period),
        "description": json.dumps(described, ensure_ascii=False),
        "filter_subject": period.topic if can_filter else "",
        "deliver_policy": "by_start_time",
        "opt_start_time": (_EPOCH + timedelta(microseconds=start // 1000)).isoformat(),
        "ack_policy": "explicit",
        "ack_wait": int(ACK_WAIT_SECONDS * SECOND),
        # The server would give up in silence, so members count the deliveries themselves.
        "max_deliver": -1,
        "max_ack_pending": -1,
    }


def by_trigger(consumers: Iterable[Consumer]) -> dict[str, list[Consumer]]:
    """Each trigger's consumers, oldest first."""
    chains: dict[str, list[Consumer]] = {}
    for consumer in sorted(consumers, key=lambda consumer: consumer.revision):
        chains.setdefault(consumer.trigger_id, []).append(consumer)
    return chains


def missing(
    periods: Sequence[Period], chain: Sequence[Consumer], subjects: Sequence[str]
) -> Sequence[Period]:
    """The periods of one trigger that need a consumer. Those before its newest have had one."""
    if chain:
        return [period for period in periods if period.revision > chain[-1].revision]
    for number, period in enumerate(periods):
        if any(overlap(subject, period.topic) for subject in subjects):
            return periods[number:]
    return []


def predates_queue(enabled_at: int, queue_began_at: int) -> bool:
    return enabled_at < queue_began_at - _LOOK_BACK_SECONDS * SECOND


def is_fired_by(consumer: str, chain: Sequence[Consumer], topic: str, at: int) -> bool:
    """Whether this one of a trigger's consumers fires an event that the stream stored `at`.

    The event must match the topic that the trigger had then. Several consumers may deliver it,
    and it belongs to the oldest that has not yet handed over to its successor.
    """
    begun = [each for each in chain if each.start <= at] or chain[:1]
    if not fires(begun[-1].topic, topic):
        return False
    for each, successor in zip(begun, chain[1:], strict=False):
        if at < _handover_to(successor) and fires(each.topic, topic):
            return each.name == consumer
    return begun[-1].name == consumer


def depends_on_later_edits(consumer: str, chain: Sequence[Consumer], topic: str, at: int) -> bool:
    """Whether the consumer would skip an event that an edit not yet known could make it fire."""
    successor = next((later for each, later in pairwise(chain) if each.name == consumer), None)
    is_recent = successor is not None and chain[-1].start <= at < _handover_to(successor)
    return is_recent and not fires(chain[-1].topic, topic)


def clock_difference(service_now: int, bus_now: int, elapsed: int) -> int:
    """How far the bus's clock is ahead, given that it was read up to `elapsed` after the service's.

    Clocks that may agree are taken to agree. Otherwise it errs towards starting early.
    """
    most = bus_now - service_now
    least = most - elapsed - SECOND // 1000  # The service gives whole milliseconds.
    return 0 if least <= 0 <= most else least


def nanoseconds(instant: str) -> int:
    return (datetime.fromisoformat(instant) - _EPOCH) // timedelta(microseconds=1) * 1000


def _handover_to(successor: Consumer) -> int:
    # Whole seconds, since a restart of the bus can move `created` by a moment.
    return (successor.created // SECOND + 1 + HANDOVER_SECONDS) * SECOND


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
