"""Which sessions belong to a route that is being retired, and where each goes."""

from routing_client.calls.members import pin_of
from routing_client.core.routes import RouteTable
from routing_history.sessions import RouteChange, RouteMove


def moves_for(routes: RouteTable, old: str, new: str | None) -> list[RouteMove]:
    """A pool keeps a session if the new route is its member too, or if there is no new route."""
    change = RouteChange(new, "application")
    moves = [RouteMove(routes=[old], change=change)]
    groups = [route for route in map(routes.get, routes.adapters) if route.group]
    for pool in (route for route in groups if route.pool):
        names = [group.name for group in groups if group is pool or pool in group.members]
        stays = new is None or new in (member.name for member in pool.members)
        moves.append(
            RouteMove(
                routes=[*names, *([None] if routes.default in names else [])],
                note=(pin_of(pool), old),
                new_note=new if stays else None,
                change=None if stays else change,
            )
        )
    return moves
