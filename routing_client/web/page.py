"""The page's files, and its Markdown."""

from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response

from routing_adapters.wire.inward import optional
from routing_client.http.bodies import read_json
from routing_history.errors import InvalidInputError

FILES = Path(__file__).with_name("static")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
_MOST_CHARACTERS = 2_000_000

# Without images, a reply cannot make the browser fetch anything.
_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
_markdown.enable(["table", "strikethrough"]).disable("image")


def _align_without_style(state: StateCore) -> None:
    """The policy forbids the inline style that would align a table's column."""
    for token in state.tokens:
        if style := token.attrs.pop("style", None):
            token.attrs["data-align"] = str(style).removeprefix("text-align:")


_markdown.core.ruler.push("align_without_style", _align_without_style)


async def show_page(request: Request, owner: object) -> Response:
    return FileResponse(FILES / "index.html")


async def render_markdown(request: Request, owner: object) -> Response:
    texts = optional(await read_json(request), "texts", list) or []
    if not all(isinstance(text, str) for text in texts) or sum(map(len, texts)) > _MOST_CHARACTERS:
        raise InvalidInputError(f"Give `texts` of up to {_MOST_CHARACTERS:,} characters in all.")
    rendered = await run_in_threadpool(lambda: [_markdown.render(text) for text in texts])
    return JSONResponse({"html": rendered})
