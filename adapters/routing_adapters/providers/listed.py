"""What the adapters of providers' models share: a list price."""

from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.providers.pricing import Listing
from routing_history.usage import Usage


class ListedModel:
    options: ChatOptions
    _listing: Listing

    @property
    def price(self) -> Price | None:
        """The route's own price, else the model's list price, else None."""
        return self._listing.price

    def estimate_cost(self, usage: Usage) -> float | None:
        """What these tokens would cost, at the route's own service tier."""
        return self._listing.estimate(usage, self.options.extra_body or {})
