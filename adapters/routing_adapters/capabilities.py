"""What an adapter may offer beyond `complete`. Each protocol is optional."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Protocol, TypeGuard, TypeVar

from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.profile import Profile
from routing_adapters.protocol import Change, ChatAdapter, ChatRequest, Completion, Delta
from routing_history.usage import Usage

P = TypeVar("P")


def offers(part: object, capability: Callable[..., P]) -> TypeGuard[P]:
    """Whether `part` implements a protocol.

    From Python 3.12, `isinstance` would miss a wrapper that delegates through `__getattr__`.
    """
    members = (name for name in vars(capability) if not name.startswith("_"))
    return all(getattr(part, name, None) is not None for name in members)


class SupportsStreaming(Protocol):
    def stream(self, request: ChatRequest) -> AsyncGenerator[Delta | Completion, None]:
        """Yield each `Delta`, then the `Completion`."""


class SupportsPreview(Protocol):
    def preview(self, request: ChatRequest) -> Sequence[Change]:
        """The changes that the call would report, without making it."""


class SupportsPrepare(Protocol):
    async def prepare(self) -> None:
        """Do the slow loading, so that it is not counted against a timeout."""


class SupportsClose(Protocol):
    async def aclose(self) -> None:
        """Release connections. A router or a responder may offer this too."""


class SupportsRouteCheck(Protocol):
    def check_as_route(self, name: str, routes: Mapping[str, ChatAdapter]) -> None:
        """Raise if this adapter cannot work under this name, among these routes."""


class HasOrigin(Protocol):
    """Who writes the answers. Reasoning goes back only to an adapter where all three are equal.

    Each may be left out. The adapter's class name then stands for `protocol` and `model`.
    """

    @property
    def protocol(self) -> str: ...
    @property
    def endpoint(self) -> str: ...
    @property
    def model(self) -> str: ...


class HasProfile(Protocol):
    @property
    def profile(self) -> Profile:
        """What the model accepts. The history is adapted to it."""


class HasOptions(Protocol):
    @property
    def options(self) -> ChatOptions:
        """The route's own options. A call's options go on top."""


class HasInstructions(Protocol):
    @property
    def route_instructions(self) -> str | None:
        """The route's own instructions. The client adds them to `system`, after its own."""


class HasPrice(Protocol):
    @property
    def price(self) -> Price | None:
        """The route's own price, else the model's list price, else None. It makes no call."""


class SupportsCost(Protocol):
    def estimate_cost(self, usage: Usage) -> float | None:
        """What a request of this size would cost, where that is not simply its `price`."""


class HasTriggers(Protocol):
    @property
    def triggers(self) -> Mapping[str, float]:
        """The intents that a router should send here, each with its least confidence."""


class HasServiceManagedHistory(Protocol):
    @property
    def service_managed_history(self) -> bool | str:
        """True, or the setting's name, if the provider keeps the history. It is then refused."""
