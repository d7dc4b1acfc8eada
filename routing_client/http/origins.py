"""Where a request comes from."""

import re
from ipaddress import ip_address

from starlette.requests import Request

_HOST = re.compile(r"\[(.+)\](?::\d+)?|([^:]+)(?::\d+)?")


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def is_cross_origin(request: Request) -> bool:
    """Whether a browser has sent this for a page of another site."""
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host", "")


def why_not_local(request: Request) -> str | None:
    """A sentence that says why this may not be from a program on this machine, or else None.

    A web page can post to loopback, and by DNS rebinding can read the answer too.
    """
    named, peer = _HOST.fullmatch(request.headers.get("host", "")), request.scope.get("client")
    if not (named and (named[2] == "127.0.0.1" or is_loopback(named[1] or named[2]))):
        return "This request's `Host` header is not localhost or a loopback address."
    if is_cross_origin(request):
        return "This request's `Origin` header names another site."
    if peer and peer[0] != "127.0.0.1" and not is_loopback(peer[0]) and _is_address(peer[0]):
        return "This request's sender is on another machine."
    return None


def _is_address(peer: str) -> bool:
    """Test clients and Unix sockets give a name in place of an address."""
    try:
        ip_address(peer)
    except ValueError:
        return False
    return True
