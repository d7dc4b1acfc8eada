"""The SDK's class for each of our errors."""

from agents import AgentsException, UserError

from routing_client.integrations._errors import MISTAKES, by_class
from routing_history.errors import RoutingClientError

sdk_error = by_class({**dict.fromkeys(MISTAKES, UserError), RoutingClientError: AgentsException})
