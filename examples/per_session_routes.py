"""Each session has its own route, and a call can override it for one turn. Needs no key."""

from routing_client import FunctionAdapter, RoutePersistingRoutingChatClient

client = RoutePersistingRoutingChatClient(
    {
        "quiet": FunctionAdapter(lambda messages: messages[-1].text.lower()),
        "loud": FunctionAdapter(lambda messages: messages[-1].text.upper()),
    }
)

with client.sync as chat:
    chat.set_active_route("premium", "loud")
    for session_id, route in [("free", None), ("premium", None), ("free", "loud"), ("free", None)]:
        reply = chat.get_response("Hello", session_id=session_id, route=route)
        print(f"{session_id}: {reply.text} ({reply.decision})")
