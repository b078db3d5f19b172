"""Which subscriptions triggers need, and what a message fires while they are edited."""

from rp_dag_client import Trigger
from rp_dag_client._triggers.routes import Routes


def trigger(name, topic, revision=1):
    return Trigger(name, name, topic, "s", revision, {})


def fired(routes, topic):
    """What one copy in each group fires."""
    one_of_each = {route.group: route for route in routes.wanted}.values()
    return sorted((t.id, t.revision) for r in one_of_each for t in routes.fired_by(r, topic))


def test_triggers_share_a_group_unless_they_are_kept_apart():
    triggers = [trigger("a", "e.x"), trigger("b", "e.x"), trigger("c", "e.*"), trigger("d", "f")]
    shared, apart = Routes(triggers, apart=False), Routes(triggers, apart=True)
    assert (len(shared.wanted), len({route.group for route in shared.wanted})) == (3, 1)
    assert len({route.group for route in apart.wanted}) == 4
    assert fired(shared, "e.x") == fired(apart, "e.x") == [("a", 1), ("b", 1), ("c", 1)]


def test_an_old_topic_fires_until_it_is_retired_and_never_beside_the_new():
    first = Routes([trigger("a", "e.*"), trigger("deleted", "e.*")], apart=False)
    second = first.edited([trigger("a", "*.x", 2)])
    assert [fired(second, topic) for topic in ("e.x", "e.y")] == [[("a", 2)], [("a", 1)]]

    third = second.edited([trigger("a", "g", 3)]).without(second.former)
    assert [fired(third, topic) for topic in ("e.x", "e.y", "g")] == [[("a", 2)], [], [("a", 3)]]
