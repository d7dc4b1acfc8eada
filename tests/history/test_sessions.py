import pytest

from routing_history.errors import SessionConflictError
from routing_history.messages import Message
from routing_history.sessions import Commit, RouteChange, SessionHead, Version

HI = [Message.user("hi")]


def after(head, **changes):
    return head.after(Commit(session_id="s", **changes))


@pytest.mark.parametrize(
    ("changes", "revision"),
    [
        ({"messages": HI}, 1),
        ({"retract": 1}, 1),
        ({"notes": {"a": 1}}, 0),
        ({"route": RouteChange("deep", "application")}, 0),
    ],
)
def test_only_a_change_of_messages_moves_the_version(changes, revision):
    head = SessionHead.new("s")
    assert after(head, **changes).version == (head.version.incarnation, revision)


def test_a_first_turn_may_find_an_empty_session_but_not_one_with_messages():
    head = after(SessionHead.new("s"), messages=HI, expected=Version())
    with pytest.raises(SessionConflictError):
        after(head, messages=HI, expected=Version())


def test_a_late_result_is_counted_and_leaves_the_version_alone():
    loser = after(SessionHead.new("s"), messages=HI)
    winner = after(loser, messages=HI)
    late = after(winner, messages=HI, expected=loser.version, keep_if_late=True)
    assert (late.version, late.message_count) == (winner.version, 3)


@pytest.mark.parametrize(
    ("changes", "route"),
    [
        ([("a", "router"), ("b", "router")], ("b", "router")),
        ([("a", "router"), ("b", "application")], ("b", "application")),
        ([("a", "application"), ("b", "router")], ("a", "application")),
        ([("a", "application"), (None, "router")], ("a", "application")),
        ([("a", "application"), (None, "application"), ("b", "router")], ("b", "router")),
        ([("a", "router"), (None, "router")], (None, None)),
    ],
)
def test_the_applications_route_outranks_the_routers(changes, route):
    head = SessionHead.new("s")
    for change in changes:
        head = after(head, route=RouteChange(*change))
    assert (head.info().route, head.info().route_set_by) == route
