"""One conversation that moves between language models."""

import logging

from routing_adapters.capabilities import (
    HasInstructions,
    HasOptions,
    HasOrigin,
    HasPrice,
    HasProfile,
    HasServiceManagedHistory,
    HasTriggers,
    SupportsClose,
    SupportsCost,
    SupportsPrepare,
    SupportsPreview,
    SupportsRouteCheck,
    SupportsStreaming,
)
from routing_adapters.errors import (
    AuthenticationError,
    BadRequestError,
    ContentBlockedError,
    ContextOverflowError,
    EmptyAnswerError,
    OverloadedError,
    ProviderConnectionError,
    ProviderError,
    ProviderTimeoutError,
    QuotaExceededError,
    RateLimitError,
    ReasoningRejectedError,
    RouteSettingError,
    RouteUnavailableError,
    ServiceManagedHistoryError,
    StreamCutError,
    UnsupportedInputError,
)
from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.profile import Profile
from routing_adapters.protocol import (
    CallPiece,
    Change,
    ChatAdapter,
    ChatRequest,
    Completion,
    Delta,
    OutputSchema,
    RenderedTurn,
    ToolDeclaration,
    TurnContext,
)
from routing_adapters.providers.anthropic import AnthropicAdapter
from routing_adapters.providers.function import FunctionAdapter
from routing_adapters.providers.gemini import GeminiAdapter
from routing_adapters.providers.litellm import LiteLLMAdapter
from routing_adapters.providers.local import LocalAdapter
from routing_adapters.providers.openai.chat import OpenAIChatAdapter
from routing_adapters.providers.openai.responses import OpenAIResponsesAdapter
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.budget import Budget
from routing_client.core.contracts import (
    Responder,
    RouteChoice,
    Router,
    RoutingRequest,
    SupportsRelease,
    SupportsRespondersCheck,
    SupportsRoutesCheck,
    Verdict,
)
from routing_client.core.errors import (
    BudgetExceededError,
    StructuredOutputError,
    ToolLimitError,
    TurnFailedError,
    TurnTimeoutError,
    UnknownRouteError,
)
from routing_client.core.groups import Cascade, Pool, Rollout
from routing_client.core.hooks import (
    AnswerEvent,
    AttemptEvent,
    HookEvent,
    Hooks,
    InputEvent,
    RequestEvent,
    ToolResultEvent,
)
from routing_client.core.response import (
    Attempt,
    ChatResponse,
    ChatUpdate,
    Decision,
    ModelCall,
    RoutePreview,
)
from routing_client.core.retry import RetryPolicy
from routing_client.core.streaming import ResponseStream
from routing_client.core.tool_arguments import ToolContext
from routing_client.core.tools import Tool
from routing_client.evaluation.comparison import ComparedTurn, Comparison
from routing_client.evaluation.report import Report, RouteReport
from routing_client.sync import SyncClient
from routing_client.turns.request import CallArguments, DispatchArguments, TurnArguments
from routing_client.turns.rollouts import RolloutReport
from routing_history.errors import (
    ConfigurationError,
    HistoryError,
    InvalidInputError,
    RoutingClientError,
    SessionConflictError,
    SessionExistsError,
    SessionNotFoundError,
)
from routing_history.extras import MissingExtraError
from routing_history.memory import InMemoryHistoryProvider
from routing_history.messages import (
    MediaPart,
    Message,
    Origin,
    Passage,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
)
from routing_history.provider import ChatHistoryProvider
from routing_history.record import LogEntry
from routing_history.sessions import SessionInfo
from routing_history.sql import SqlHistoryProvider
from routing_history.turns import AttemptRecord, TurnRecord
from routing_history.usage import Usage, UsageTotal

__all__ = [
    "AnswerEvent",
    "AnthropicAdapter",
    "Attempt",
    "AttemptEvent",
    "AttemptRecord",
    "AuthenticationError",
    "BadRequestError",
    "Budget",
    "BudgetExceededError",
    "CallArguments",
    "CallPiece",
    "Cascade",
    "Change",
    "ChatAdapter",
    "ChatHistoryProvider",
    "ChatOptions",
    "ChatRequest",
    "ChatResponse",
    "ChatUpdate",
    "ComparedTurn",
    "Comparison",
    "Completion",
    "ConfigurationError",
    "ContentBlockedError",
    "ContextOverflowError",
    "Decision",
    "Delta",
    "DispatchArguments",
    "EmptyAnswerError",
    "FunctionAdapter",
    "GeminiAdapter",
    "HasInstructions",
    "HasOptions",
    "HasOrigin",
    "HasPrice",
    "HasProfile",
    "HasServiceManagedHistory",
    "HasTriggers",
    "HistoryError",
    "HookEvent",
    "Hooks",
    "InMemoryHistoryProvider",
    "InputEvent",
    "InvalidInputError",
    "LiteLLMAdapter",
    "LocalAdapter",
    "LogEntry",
    "MediaPart",
    "Message",
    "MissingExtraError",
    "ModelCall",
    "OpenAIChatAdapter",
    "OpenAIResponsesAdapter",
    "Origin",
    "OutputSchema",
    "OverloadedError",
    "Passage",
    "Pool",
    "Price",
    "Profile",
    "ProviderConnectionError",
    "ProviderError",
    "ProviderTimeoutError",
    "QuotaExceededError",
    "RateLimitError",
    "ReasoningPart",
    "ReasoningRejectedError",
    "RenderedTurn",
    "Report",
    "RequestEvent",
    "Responder",
    "ResponseStream",
    "RetryPolicy",
    "Rollout",
    "RolloutReport",
    "RouteChoice",
    "RoutePersistingRoutingChatClient",
    "RoutePreview",
    "RouteReport",
    "RouteSettingError",
    "RouteUnavailableError",
    "Router",
    "RoutingClientError",
    "RoutingRequest",
    "ServerToolPart",
    "ServiceManagedHistoryError",
    "SessionConflictError",
    "SessionExistsError",
    "SessionInfo",
    "SessionNotFoundError",
    "SqlHistoryProvider",
    "StreamCutError",
    "StructuredOutputError",
    "SupportsClose",
    "SupportsCost",
    "SupportsPrepare",
    "SupportsPreview",
    "SupportsRelease",
    "SupportsRespondersCheck",
    "SupportsRouteCheck",
    "SupportsRoutesCheck",
    "SupportsStreaming",
    "SyncClient",
    "TextPart",
    "Tool",
    "ToolCallPart",
    "ToolContext",
    "ToolDeclaration",
    "ToolLimitError",
    "ToolResultEvent",
    "ToolResultPart",
    "TurnArguments",
    "TurnContext",
    "TurnFailedError",
    "TurnRecord",
    "TurnTimeoutError",
    "UnknownRouteError",
    "UnsupportedInputError",
    "Usage",
    "UsageTotal",
    "Verdict",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
