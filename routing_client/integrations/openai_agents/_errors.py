"""The SDK's class for each of our errors."""

from agents import AgentsException, UserError

from routing_adapters.errors import ServiceManagedHistoryError
from routing_client.errors import UnknownRouteError
from routing_client.integrations._dual_errors import ErrorKinds
from routing_history.errors import ConfigurationError, InvalidInputError, RoutingClientError

ERRORS: ErrorKinds = {
    ConfigurationError: UserError,
    InvalidInputError: UserError,
    ServiceManagedHistoryError: UserError,
    UnknownRouteError: UserError,
    RoutingClientError: AgentsException,
}
