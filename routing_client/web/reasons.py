"""What a person is told when something fails. No developer's or provider's message reaches them."""

_BUSY = "The model is busy. Try again in a moment, or choose another model."
_UNREACHABLE = "The model could not be reached. Try again, or choose another model."
_UNAVAILABLE = "This model is not available right now. Choose another model."
_SLOW = "The model took too long. Try again, or choose another model."
_BROKE_OFF = "The reply broke off. Try again."
_BY_ERROR = {
    "RateLimitError": _BUSY,
    "OverloadedError": _BUSY,
    "ProviderConnectionError": _UNREACHABLE,
    "AuthenticationError": _UNAVAILABLE,
    "QuotaExceededError": _UNAVAILABLE,
    "RouteUnavailableError": _UNAVAILABLE,
    "UnknownRouteError": _UNAVAILABLE,
    "ProviderTimeoutError": _SLOW,
    "TurnTimeoutError": _SLOW,
    "StreamCutError": _BROKE_OFF,
    "TurnFailedError": _BROKE_OFF,
    "BudgetExceededError": "You have reached your usage limit.",
    "ContextOverflowError": "This is too long for the model. Shorten it, or choose another model.",
    "UnsupportedInputError": "This model cannot read that attachment. Choose another model.",
    "ContentBlockedError": "The model's safety filter blocked this message.",
    "BadRequestError": "The model could not take this message. Change it, or choose another model.",
    "ToolLimitError": "The model kept using tools without answering. Try again.",
    "HistoryError": "The chat could not be read or saved. Try again in a moment.",
    "SessionConflictError": "This chat was changed elsewhere. Reload it.",
    "SessionNotFoundError": "This chat has been deleted.",
}
_BY_CHANGE = {
    "reasoning": "Earlier reasoning was left out.",
    "window": "Older messages were shortened or left out, to fit this model.",
    "media": "Some attachments were scaled down or left out.",
    "refusal": "Some refused messages were left out.",
    "server_tool": "Another model's searches were given as plain text.",
    "tool_schema": "Some tools were simplified or left out.",
}


def reason_for(error: str | None) -> str:
    """For the name of an error's class. A turn whose process has died has none."""
    return _BY_ERROR.get(error, "Something went wrong. Try again.") if error else _BROKE_OFF


def left_out(changes: list[str]) -> list[str]:
    """A sentence for each kind of change that costs the model something."""
    return [_BY_CHANGE[kind] for kind in changes if kind in _BY_CHANGE]
