"""Which of the tools that a provider runs itself a route has."""

from collections.abc import Iterable

from routing_adapters.errors import UnsupportedInputError
from routing_client.core.routes import Route

WEB_SEARCH = "web_search"
_SYNONYMS = dict.fromkeys(("googleSearch", "google_search", "web_search_options"), WEB_SEARCH)


def family(kind: str) -> str:
    """Providers add a date or `_preview` to the same tool's type."""
    kind = kind.rstrip("0123456789_").removesuffix("_preview")
    return _SYNONYMS.get(kind, kind)


def families_of(routes: Iterable[Route]) -> set[str]:
    """Of the tools that any of the routes has in its `extra_body`."""
    kinds: list[str] = []
    for leaf in (leaf for route in routes for leaf in route.leaves):
        extra_body = leaf.options.extra_body or {}
        kinds += extra_body.keys() & _SYNONYMS.keys()
        for tool in extra_body.get("tools") or ():
            kinds += [str(tool["type"])] if "type" in tool else tool  # Gemini's have no type.
    return set(map(family, kinds))


def searching_member(route: Route) -> Route:
    """The route itself, or the first of its members, that can search the web."""
    for leaf in route.leaves:
        if WEB_SEARCH in families_of([leaf]):
            return leaf
    raise UnsupportedInputError(
        f"No search was made, as route {route.label!r} cannot search the web. Switch to a route "
        "that has a search tool in its `extra_body`."
    )
