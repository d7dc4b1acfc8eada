"""Markdown in a terminal, whole or as it streams in."""

import time
from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar, Self

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import CodeBlock, Markdown, MarkdownElement, TableElement
from rich.segment import Segment, SegmentLines
from rich.syntax import Syntax
from rich.table import Table

from routing_client.cli.terminal import console, safe

_FRAMES_PER_SECOND = 12
_DEEPEST = 16  # Deeper quotes and lists leave no room for their text, so they are shown as written.
# The rules that are off would hide text: `List<String>`, an image's address, `[1]: a source`.
_PARSER = (
    MarkdownIt(options_update={"html": False})
    .enable(["strikethrough", "table"])
    .disable(["image", "reference", "entity"])
)


class _UnpaddedCode(CodeBlock):
    """Code that can be copied as it stands."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme=self.theme, word_wrap=True)


class _FoldingTable(TableElement):
    """Rich would cut a long word short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _ReplyMarkdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "fence": _UnpaddedCode,
        "code_block": _UnpaddedCode,
        "table_open": _FoldingTable,
    }

    def __init__(self, text: str) -> None:
        # Without hyperlinks, a link's address is printed beside its text.
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = list(_tokens(safe(text)))
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":  # A model means its line breaks, as in a poem.
                    child.type = "hardbreak"


def _tokens(text: str) -> Iterator[Token]:
    tokens, lines = _PARSER.parse(text), text.split("\n")
    starts = [n for n, token in enumerate(tokens) if token.level == 0 and token.map]
    for start, end in pairwise([*starts, len(tokens)]):
        block = tokens[start:end]
        if (span := block[0].map) and any(token.level >= _DEEPEST for token in block):
            yield Token("code_block", "code", 0, content="\n".join(lines[span[0] : span[1]]))
        else:
            yield from block


def show_markdown(text: str) -> None:
    console().print(SegmentLines(_render(text), new_lines=True), end="")


class MarkdownStream:
    """Prints each block once the next has begun, and redraws only the unfinished one.

    A terminal cannot redraw what has scrolled away, and a frame's cost must not keep growing.
    """

    def __init__(self) -> None:
        self._unfinished = ""
        self._settle_at = 0.0
        self._live = Live(
            console=console(),
            get_renderable=self._frame,
            refresh_per_second=_FRAMES_PER_SECOND,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        rest, self._unfinished = self._unfinished, ""
        self._live.stop()
        show_markdown(rest)

    def write(self, text: str) -> None:
        self._unfinished += text
        if "\n" in text and (now := time.monotonic()) >= self._settle_at:
            self._print_finished_blocks()
            self._settle_at = now + 10 * (time.monotonic() - now)

    def _print_finished_blocks(self) -> None:
        lines = self._unfinished.split("\n")
        # Half a line can pass for a new block: "2" before it becomes the list's item "2.".
        blocks = _PARSER.parse(safe("\n".join(lines[:-1]) + "\n"))
        last = max((block.map[0] for block in blocks if block.level == 0 and block.map), default=0)
        if (finished := "\n".join(lines[:last])).strip():
            self._unfinished = "\n".join(lines[last:])
            self._live.refresh()
            show_markdown(finished)
            console().print()

    def _frame(self) -> SegmentLines:
        width, height = console().size
        lines = [line[-width * height :] for line in self._unfinished.split("\n")]
        # The first two lines say what kind of block it is: a fence, or a table's heading.
        visible = _render("\n".join(lines[:2] + lines[2:][-height:]))
        return SegmentLines(visible[-max(height - 2, 1) :], new_lines=True)


def _render(text: str) -> list[list[Segment]]:
    """Lines without the padding that Rich puts after them and around some blocks."""
    lines = [
        Segment.adjust_line_length(line, cell_len("".join(piece.text for piece in line).rstrip()))
        for line in console().render_lines(_ReplyMarkdown(text), pad=False)
    ]
    filled = [n for n, line in enumerate(lines) if Segment.get_line_length(line)]
    return lines[filled[0] : filled[-1] + 1] if filled else []
