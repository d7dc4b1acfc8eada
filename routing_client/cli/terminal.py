"""Output. Whatever passes through here is shown as text, and never read as markup or control."""

import csv
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff"
_UNSAFE = re.compile(f"[{_CONTROLS}]")
# In a name, a line break or a change of direction could pass for another row or column.
_UNSAFE_IN_LINE = re.compile(rf"[{_CONTROLS}\t\n\u2028-\u202e\u2066-\u2069]")
# A spreadsheet would compute a cell that starts so. After an apostrophe, it is text.
_FORMULA = re.compile(r"\A(?=\s*(?:[=+@\uff1d\uff0b\uff20]|[-\uff0d].))")


def safe(text: str) -> str:
    """`text` with its control characters spelt out. Tabs and line breaks stay."""
    return _UNSAFE.sub(_spelt, text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return _UNSAFE_IN_LINE.sub(_spelt, text)


@cache
def console(*, stderr: bool = False) -> Console:
    """A pipe gets plain text even where FORCE_COLOR is set."""
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, force_terminal=is_terminal, markup=False, emoji=False, highlight=False
    )


def show(text: str = "", style: str = "", *, end: str = "\n", stderr: bool = False) -> None:
    """Print a result. Only the terminal wraps it, so that it can be copied."""
    if style and console(stderr=stderr).is_terminal:
        console(stderr=stderr).print(Text(safe(text), style), end=end, soft_wrap=not stderr)
    else:
        print(safe(text), end=end, file=sys.stderr if stderr else sys.stdout, flush=True)


def note(text: str, style: str = "dim", *, end: str = "\n") -> None:
    """Print a remark to standard error, which keeps it out of a pipe."""
    show(text, style, end=end, stderr=True)


def show_error(error: BaseException) -> None:
    if isinstance(error, OSError) and error.filename:
        note(f"Error: {error.filename}: {error.strerror}.", "red")
    else:
        note(f"Error: {error}", "red")


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: Collection[str] = ()
) -> None:
    """Aligned columns in a terminal, and tab-separated ones in a pipe."""
    cells = ([one_line(str(cell)) for cell in row] for row in rows)
    if not console().is_terminal:
        writer = csv.writer(sys.stdout, "excel-tab", lineterminator="\n")
        writer.writerow(headings)
        writer.writerows([_FORMULA.sub("'", cell) for cell in row] for row in cells)
        sys.stdout.flush()
        return
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(
            heading, overflow="fold", justify="right" if heading in numeric else "left"
        )
    for row in cells:
        table.add_row(*map(Text, row))
    console().print(table)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _spelt(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()
