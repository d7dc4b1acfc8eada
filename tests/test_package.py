import ast
import importlib
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Whatever is exported is supported for good.
EXPORTS = {
    "routing_client": """
        AnswerEvent AnthropicAdapter Attempt AttemptEvent AttemptRecord AuthenticationError
        BadRequestError Budget BudgetExceededError CallArguments CallPiece Cascade Change
        ChatAdapter
        ChatHistoryProvider ChatOptions ChatRequest ChatResponse ChatUpdate ComparedTurn Comparison
        Completion ConfigurationError ContentBlockedError ContextOverflowError Decision Delta
        EmptyAnswerError
        DispatchArguments FunctionAdapter GeminiAdapter HasInstructions HasOptions HasOrigin
        HasPrice HasProfile HasServiceManagedHistory HasTriggers HistoryError HookEvent Hooks
        InMemoryHistoryProvider InputEvent InvalidInputError LiteLLMAdapter LocalAdapter LogEntry
        MediaPart Message MissingExtraError ModelCall OpenAIChatAdapter OpenAIResponsesAdapter
        Origin OutputSchema OverloadedError Passage Pool Price Profile ProviderConnectionError
        ProviderError ProviderTimeoutError QuotaExceededError RateLimitError ReasoningPart
        ReasoningRejectedError RenderedTurn Report RequestEvent Responder ResponseStream RetryPolicy
        Rollout RolloutReport RouteChoice RoutePersistingRoutingChatClient RoutePreview RouteReport
        RouteSettingError RouteUnavailableError Router RoutingClientError RoutingRequest
        ServerToolPart ServiceManagedHistoryError SessionConflictError SessionExistsError
        SessionInfo SessionNotFoundError SqlHistoryProvider StreamCutError StructuredOutputError
        SupportsCost
        SupportsClose SupportsPrepare SupportsPreview SupportsRelease SupportsRespondersCheck
        SupportsRouteCheck SupportsRoutesCheck SupportsStreaming SyncClient TextPart Tool
        ToolCallPart ToolContext ToolDeclaration ToolLimitError ToolResultEvent ToolResultPart
        TurnArguments TurnContext TurnFailedError TurnRecord TurnTimeoutError UnknownRouteError
        UnsupportedInputError Usage UsageTotal Verdict
    """,
    "routing_client.policies": """
        Embedder FolderRetriever IntentBasedRouter IntentClassifier LLMBasedRouter OpenAIEmbedder
        PartialIntentResponder Prediction Retriever
    """,
    "routing_client.colang": """
        ColangAdapter ColangError ColangRails
    """,
    "routing_client.web": "create_app",
    "routing_history": """
        Commit ExtendedHistoryProvider ListPosition LogEntry RouteChange SessionFilter SessionHead
        SessionRecord Snapshot Spending UsageRecord Version
    """,
}

HEAVY = {"alembic", "anthropic", "httpx2", "lark", "litellm", "numpy", "openai", "sqlalchemy"}

APPLICATION = """
import adapters, history, routing_client
from routing_client import FunctionAdapter, RoutePersistingRoutingChatClient
client = RoutePersistingRoutingChatClient(
    {"echo": FunctionAdapter(lambda messages: history.OWNER)}, history="sqlite:///app.db"
)
print(client.sync.get_response("Hi", session_id="s").text, adapters.OWNER, routing_client.__file__)
"""


@pytest.mark.parametrize("module", EXPORTS)
def test_exports(module):
    imported = importlib.import_module(module)
    assert sorted(imported.__all__) == sorted(EXPORTS[module].split())
    assert all(hasattr(imported, name) for name in imported.__all__)


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for package in ("routing_client", "adapters/routing_adapters", "history/routing_history"):
        for path in sorted((ROOT / package).rglob("*.py")):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    files[node.name.lstrip("_")].append(path.relative_to(ROOT).as_posix())
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {
        "RoutingModel": [  # The docs show both, each named as its framework names a model.
            "routing_client/integrations/openai_agents/_model.py",
            "routing_client/integrations/pydantic_ai/_model.py",
        ]
    }


def test_importing_loads_no_sdk():
    program = "import sys, routing_client, routing_client.policies; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert HEAVY & set(loaded) == set()


def test_the_wheel_works_inside_an_application_with_folders_of_the_same_names(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    site, application = tmp_path / "site", tmp_path / "application"
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    for folder in ("history", "adapters"):
        (application / folder).mkdir(parents=True)
        (application / folder / "__init__.py").write_text("OWNER = 'theirs'")
    output = subprocess.check_output(
        [sys.executable, "-c", APPLICATION],
        cwd=application,
        env=os.environ | {"PYTHONPATH": str(site)},
        text=True,
    )
    assert output == f"theirs theirs {site / 'routing_client' / '__init__.py'}\n"
    typed = {marker.parent.name for marker in site.glob("*/py.typed")}
    assert typed == {"routing_client", "routing_adapters", "routing_history"}
