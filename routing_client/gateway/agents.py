"""All that is particular to one coding agent, as data.

It was observed with the versions that `.ci/run` installs.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False, kw_only=True)
class Agent:
    """What one client sends, and what it acts on. The defaults are any other caller's."""

    name: str = ""
    known_by: Mapping[str, str] = field(default_factory=dict)
    """Headers, each with a pattern. One match is enough."""
    session_headers: tuple[str, ...] = ()
    subagent_header: str | None = None
    """Only a subagent sends this."""
    names_parent: bool = False
    """Whether a subagent has a session of its own, and that header holds its parent's."""
    side_call_headers: Mapping[str, str] = field(default_factory=dict)
    side_call_roles: tuple[str, ...] = ()
    """What the instructions of a request for a title or a summary tell the model that it is."""
    side_call_openings: tuple[str, ...] = ()
    """How the last message of such a request begins."""
    works_with_tools: bool = False
    """Whether its task always has tools, so that instructions with none make a side call."""
    notice_tags: tuple[str, ...] = ()
    """What it wraps its own words in, where it writes in the user's role."""
    notice_openings: tuple[str, ...] = ()
    """How its other texts in that role begin."""
    own_models: tuple[str, ...] = ()
    """The names that it chooses itself, whatever model it was given."""
    compacts_on_overflow: bool = False
    """If not, it compacts only on the size that it is told."""
    error_codes: Mapping[str, str] = field(default_factory=dict)
    """Our codes that it would mistake, each with one that it acts on rightly."""
    default_retry_after: float | None = None
    """Seconds, if it retries a rate limit only when it is told how long to wait."""
    reads_status_in_message: bool = False
    """Whether it decides on a retry by an error's text alone."""


CLAUDE_CODE = Agent(
    name="Claude Code",
    known_by={"user-agent": "^claude-cli/", "x-claude-code-session-id": ""},
    session_headers=("x-claude-code-session-id",),
    subagent_header="x-claude-code-agent-id",
    side_call_headers={"x-claude-code-request-class": "^(?!main$|subagent$)"},
    side_call_openings=("CRITICAL: Respond with TEXT ONLY", "[SUGGESTION MODE"),
    works_with_tools=True,
    notice_tags=(
        *("system-reminder", "task-notification", "new-diagnostics", "user-prompt-submit-hook"),
        *("command-name", "command-message", "local-command-caveat"),
        *("local-command-stdout", "local-command-stderr", "bash-input", "bash-stdout"),
        *("bash-stderr", "ide_opened_file", "ide_selection"),
    ),
    notice_openings=(
        "This session is being continued from a previous conversation",
        "[SYSTEM NOTIFICATION - NOT USER INPUT]",
        "[Request interrupted by user",
        "Stop hook feedback:",
        "Base directory for this skill:",
        "Output token limit hit.",
        "Tool loaded.",
    ),
    own_models=("claude-[0-9]*", "claude-*-[0-9]*"),
    compacts_on_overflow=True,
)
CODEX = Agent(
    name="Codex",
    known_by={"user-agent": "^codex", "originator": "^codex", "x-codex-turn-metadata": ""},
    session_headers=("session-id", "session_id", "thread-id"),
    subagent_header="x-openai-subagent",
    side_call_headers={"x-codex-turn-metadata": r'"request_kind"\s*:\s*"(?!turn")'},
    notice_tags=(
        *("environment_context", "user_instructions", "subagent_notification", "turn_aborted"),
        *("user_shell_command", "skill", "hook_prompt"),
    ),
    notice_openings=(
        "# AGENTS.md instructions",
        "Another language model started to solve this problem",
    ),
    error_codes={
        **dict.fromkeys(("server_is_overloaded", "server_is_stopping"), "server_error"),
        **dict.fromkeys(("provider_timeout", "store_unavailable"), "server_error"),
        # It would hide our message, and fail the same way from then on.
        "context_length_exceeded": "invalid_prompt",
    },
    default_retry_after=5,
)
OPENCODE = Agent(
    name="opencode",
    known_by={"user-agent": "^opencode/", "x-opencode-session-id": ""},
    session_headers=("x-session-affinity",),
    subagent_header="x-parent-session-id",
    names_parent=True,
    side_call_roles=("title generator", "context summarization agent"),
    notice_tags=("system-reminder",),
    notice_openings=(
        "Continue if you have next steps",
        "The previous request exceeded the provider's size limit",
        "Attached media from tool result:",
        "The following tool was executed by the user",
        "Summarize the task tool output above",
    ),
    compacts_on_overflow=True,
)
PI = Agent(
    name="pi",
    known_by={"user-agent": "^pi($|[/ ])"},
    session_headers=("session-id", "x-session-affinity"),
    side_call_roles=("context summarization assistant",),
    reads_status_in_message=True,
    notice_openings=(
        "The conversation history before this point was compacted",
        "The following is a summary of a branch",
        "Attached image(s) from tool result:",
    ),
)
AGENTS = (CLAUDE_CODE, CODEX, OPENCODE, PI)
ANY_CALLER = Agent()

SESSION_HEADERS = tuple(
    dict.fromkeys(["x-session-id", *(name for agent in AGENTS for name in agent.session_headers)])
)
"""Any caller may use these. The first that a request has counts."""

BILLING_LINE = re.compile(r"^x-anthropic-billing-header:.*\n*", re.MULTILINE)
"""Claude Code opens its instructions with this. It changes, so no prefix could be cached."""


def agent_of(headers: Mapping[str, str]) -> Agent:
    return next((agent for agent in AGENTS if matches(agent.known_by, headers)), ANY_CALLER)


def matches(patterns: Mapping[str, str], headers: Mapping[str, str]) -> bool:
    return any(name in headers and re.search(patterns[name], headers[name]) for name in patterns)
