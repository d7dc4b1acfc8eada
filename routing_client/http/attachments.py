"""Which attachments a caller may name by URL."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from routing_history.errors import InvalidInputError


def check_attachment_url(url: str) -> None:
    if not _is_public(url):
        raise InvalidInputError(
            "An attachment's URL must be a public http or https address. Send the attachment's "
            "bytes instead."
        )


def _is_public(url: str) -> bool:
    """Some routes fetch a URL themselves, which must not show a caller our files or network."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").rstrip(".")
        if parts.scheme not in ("http", "https") or "\\" in parts.netloc:
            return False
        suffix = host.rpartition(".")[2]
        if ":" in host or not suffix[:1].isalpha():
            return ip_address(host).is_global
    except ValueError:
        return False
    return "." in host and suffix not in ("localhost", "local", "internal")
