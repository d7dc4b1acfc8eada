"""What is wrong with a dialog, and where."""

from dataclasses import dataclass

from routing_history.errors import ConfigurationError


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def error(self, message: str) -> "ColangError":
        return ColangError(Problem(self, message))


@dataclass(frozen=True, slots=True)
class Problem:
    location: Location
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


class ColangError(ConfigurationError):
    """A dialog's files are wrong. Each line of the message starts with a file and a line."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def excerpt(text: str) -> str:
    """A piece of a file as an error shows it: short, and with no control characters."""
    shown = text if len(text) <= 60 else f"{text[:57]}..."
    return f"`{shown}`" if shown.isprintable() else repr(shown)
