"""A shop's support chat: a sign-in, a refund that needs approval, and a budget. See README.md."""

import base64
import secrets
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import Request

from routing_client import RoutePersistingRoutingChatClient, Tool, ToolContext
from routing_client.web import create_app

HERE = Path(__file__).parent
# A real shop has these in its own database, and keeps only the passwords' hashes.
PASSWORDS = {"ada": "kettle", "bob": "teapot"}
ORDERS = {"ada": {42: "a kettle", 555: "two mugs"}, "bob": {7: "a teapot"}}


def sign_in(request: Request) -> str:
    """HTTP Basic, for which the browser has a form of its own."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError, KeyError):
        name, _, password = base64.b64decode(encoded).decode().partition(":")
        is_right = secrets.compare_digest(password.encode(), PASSWORDS[name].encode())
        if scheme.lower() == "basic" and is_right:
            return name
    challenge = {"www-authenticate": 'Basic realm="Support", charset="UTF-8"'}
    raise HTTPException(401, "Sign in to use this chat.", challenge)


def list_orders(context: ToolContext) -> dict[int, str]:
    """List the customer's orders by their numbers."""
    return ORDERS[context.metadata["user"]]


def refund(context: ToolContext, order: int) -> str:
    """Refund one of the customer's orders in full."""
    # The customer comes from the sign-in, so no prompt can reach somebody else's order.
    if order not in ORDERS[context.metadata["user"]]:
        return f"This customer has no order {order}."
    with closing(sqlite3.connect(HERE / "refunds.db")) as shop, shop:
        shop.execute("CREATE TABLE IF NOT EXISTS refunds (number INTEGER PRIMARY KEY)")
        is_new = shop.execute("INSERT OR IGNORE INTO refunds VALUES (?)", [order]).rowcount
    return f"Order {order} is refunded." if is_new else f"Order {order} was refunded before."


app = create_app(
    RoutePersistingRoutingChatClient.from_config(HERE / "routing.toml"),
    user=sign_in,
    tools=[list_orders, Tool(refund, needs_approval=True)],
)

if __name__ == "__main__":
    print("Sign in as ada with the password kettle, or as bob with teapot.", flush=True)
    uvicorn.run(app, host="127.0.0.1", port=8000)
