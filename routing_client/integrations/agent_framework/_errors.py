"""The framework's class for each of our errors."""

from agent_framework import exceptions as theirs

from routing_adapters import errors
from routing_client.integrations._errors import MISTAKES, by_class
from routing_history.errors import RoutingClientError

chat_error = by_class(
    {
        **dict.fromkeys(MISTAKES, theirs.ChatClientInvalidRequestException),
        errors.AuthenticationError: theirs.ChatClientInvalidAuthException,
        errors.BadRequestError: theirs.ChatClientInvalidRequestException,
        errors.ContextOverflowError: theirs.ChatClientInvalidRequestException,
        errors.StreamCutError: theirs.ChatClientInvalidResponseException,
        RoutingClientError: theirs.ChatClientException,
    }
)
history_error = by_class(
    {
        **dict.fromkeys(MISTAKES, theirs.IntegrationInvalidRequestException),
        RoutingClientError: theirs.IntegrationException,
    }
)
