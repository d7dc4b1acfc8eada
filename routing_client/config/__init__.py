"""The TOML file that describes a client."""

from os import PathLike
from typing import Any

from routing_client.config.building import client_arguments
from routing_client.config.file import load_config


def read_config(path: str | PathLike[str]) -> dict[str, Any]:
    """The client's constructor arguments. A mistake names the file and the key."""
    return client_arguments(load_config(path))
