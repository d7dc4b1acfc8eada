"""The user's trust in a config that a command found by itself, and the `trust` command."""

import sys
from collections.abc import Callable, Sequence
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Annotated

import typer

from routing_client.cli.named_code import code_files
from routing_client.cli.options import CONFIG_FILE, ConfigOption
from routing_client.cli.risks import Risk, risks_of
from routing_client.cli.terminal import note, one_line, show
from routing_client.cli.user_files import file_for, write_private
from routing_client.config.file import Config, load_config
from routing_history.errors import ConfigurationError

Keys = tuple[str | int, ...]


def trust(
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    config: ConfigOption = None,
) -> None:
    """Let this folder's config run code and use your keys, until it or that code changes."""
    file = (config or CONFIG_FILE).expanduser()
    if revoke:
        _record_of(file).unlink(missing_ok=True)
        show(one_line(f"{file} is not trusted now."))
        return
    found = load_config(file)
    if not (risks := risks_of(found)):
        show(one_line(f"{file} does nothing that needs trust."))
        return
    _grant(file, found, risks, ask=not yes and sys.stdin.isatty())
    show(one_line(f"{file} is trusted, until it or the code that it names changes."))


def load_found_config(uses: Callable[[Keys], bool] = lambda keys: True) -> Config:
    """The current folder's config, once the settings that a command `uses` may take effect.

    Raises:
        ConfigurationError: They need trust, and there is no terminal to ask on.
    """
    config = load_config(CONFIG_FILE)
    risks, record = risks_of(config), _record_of(CONFIG_FILE)
    if not any(uses(risk.place.keys) for risk in risks):
        return config
    if record.exists() and _seals(config, risks) <= set(record.read_bytes().split()):
        return config
    state = "has changed since you trusted it" if record.exists() else "is not trusted yet"
    cause = f"The {CONFIG_FILE} in this folder, or code that it names, {state}."
    # Piped input is no answer: it may come from the same stranger as the file.
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise ConfigurationError(
            f"{cause}\n{_listed(risks)}\nIf you want that, run `routing-client trust` here. For "
            f"one run, add --config {CONFIG_FILE}, or name a config of your own."
        )
    note(cause, "yellow")
    _grant(CONFIG_FILE, config, risks, ask=True)
    return config


def _grant(file: Path, config: Config, risks: Sequence[Risk], *, ask: bool) -> None:
    seals = _seals(config, risks)  # Before the question, so that a change meanwhile is not covered.
    note(_listed(risks), "")
    if ask:
        typer.confirm("Trust it?", abort=True, err=True)
    record = _record_of(file)
    record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(record, b"\n".join(sorted(seals)).decode())


def _seals(config: Config, risks: Sequence[Risk]) -> set[bytes]:
    """A digest of each risk with the file and its code. A new link adds a risk to the same file."""
    content = [config.digest]
    for file in code_files((risk.code for risk in risks if risk.code), config.folder.resolve()):
        with file.open("rb") as opened:
            content += [str(file), file_digest(opened, "sha256").hexdigest()]
    sealed = (ascii((content, risk.place.keys, risk.effect)).encode() for risk in risks)
    return {sha256(each).hexdigest().encode() for each in sealed}


def _listed(risks: Sequence[Risk]) -> str:
    # Code comes last, so that a long list cannot push it off the screen.
    ordered = sorted(risks, key=lambda risk: risk.code is not None)
    return "\n".join(["It would:", *(one_line(f"  {r.effect} ({r.place})") for r in ordered)])


def _record_of(file: Path) -> Path:
    return file_for(file, ".trust")
