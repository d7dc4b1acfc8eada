"""The keys of each table, and their types."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.transport.credentials import check_key_variable
from routing_client.core.groups import Cascade, Pool, Rollout, RouteGroup, Strategy

Names = Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]
Amount = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, strict=True)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class RouteSettings(Table):
    """What every kind of route has."""

    model: str
    fallbacks: Names = []
    triggers: dict[str, Amount] = {}


class GroupRoute(RouteSettings):
    """A route that is made of other routes. Its `model` is only a label."""

    def named_routes(self) -> list[tuple[str, str]]:
        """Each member, after the key that names it."""
        raise NotImplementedError

    def group(self) -> RouteGroup:
        """The group, without any code that the table names."""
        raise NotImplementedError


class PoolRoute(GroupRoute):
    model: str = Field(default="pool", exclude=True)
    members: Names
    strategy: Strategy = "balanced"
    weights: dict[str, Amount] | None = None

    def named_routes(self) -> list[tuple[str, str]]:
        return [("members", name) for name in self.members]

    def group(self) -> Pool:
        return Pool(self.members, self.strategy, self.weights)


class RolloutRoute(GroupRoute):
    model: str = Field(default="rollout", exclude=True)
    control: str
    candidate: str
    share: Amount = 0.1
    score: str = "quality"
    margin: Amount = 0.05

    def named_routes(self) -> list[tuple[str, str]]:
        return [("control", self.control), ("candidate", self.candidate)]

    def group(self) -> Rollout:
        return Rollout(
            self.control, self.candidate, share=self.share, score=self.score, margin=self.margin
        )


class CascadeRoute(GroupRoute):
    model: str = Field(default="cascade", exclude=True)
    cascade: Names
    check: str | None = None

    def named_routes(self) -> list[tuple[str, str]]:
        return [("cascade", name) for name in self.cascade]

    def group(self) -> Cascade:
        return Cascade(self.cascade)


class LocalRoute(RouteSettings):
    context_window: Count | None = Field(default=None, gt=0)
    options: ChatOptions | None = None
    instructions: str | None = None
    price: Price | None = None
    extra_body: dict[str, Any] | None = Field(default=None, repr=False)


class RemoteRoute(LocalRoute):
    base_url: str | None = Field(default=None, repr=False)
    api_key: str | None = Field(default=None, repr=False)
    api_key_env: str | None = None
    timeout: Amount | None = Field(default=None, gt=0)
    extra_headers: dict[str, str] | None = Field(default=None, repr=False)
    profile: dict[str, Any] | None = None

    @field_validator("api_key_env")
    @classmethod
    def _is_no_key(cls, name: str) -> str:
        check_key_variable(name)
        return name


class RetryTable(Table):
    retries: Count | None = None
    initial_delay: Amount | None = None
    max_delay: Amount | None = None
    patience: Amount | None = None
    cooldown: Amount | None = None


class BudgetTable(Table):
    usd: Amount | None = None
    tokens: Count | None = None
    per: str | None = None
    period: Literal["day", "month"] | None = None
    step_down: str | None = None


class GatewayTable(Table):
    keys: dict[str, str] = Field(default={}, repr=False)
    """For each key's name, the environment variable that holds its secret."""
    aliases: dict[str, str] = {}
    """A route for each model's name or pattern. The first match wins."""


class TopTable(Table):
    """The tables inside are checked later, each against the model for its kind."""

    default_route: str | None = None
    history: str | None = Field(default=None, repr=False)
    instructions: str | None = None
    summarizer: str | None = None
    describer: str | None = None
    max_tool_rounds: Count | None = Field(default=None, gt=0)
    retry: RetryTable | None = None
    gateway: GatewayTable = GatewayTable()
    routes: dict[str, Any] = Field(default={}, repr=False)
    classifier: dict[str, Any] | None = None
    router: dict[str, Any] | None = None
    responders: list[dict[str, Any]] = []
    budgets: list[BudgetTable] = []
    hooks: list[str | dict[str, Any]] = []
