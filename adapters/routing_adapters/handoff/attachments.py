"""Measuring, reading and scaling attachments. Each function may be slow enough for a thread."""

import hashlib
import threading
from collections.abc import Callable
from io import BytesIO
from typing import TYPE_CHECKING

from cachetools import LRUCache, cached
from cachetools.keys import hashkey

from routing_history.forks import fork_safe
from routing_history.limits import MIB
from routing_history.messages import MediaPart

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 100_000_000
"""A larger image is not decoded, because a small file can unpack to gigabytes."""

_SMALLEST_SIDE = 64
_MAX_PDF_PAGES, _MAX_PDF_CHARACTERS = 1_000, 2_000_000
_LOCK = fork_safe(threading.Lock())


def _content_key(data: bytes, *arguments: object) -> tuple[object, ...]:
    """Stands for the bytes, so that a cache does not keep them alive."""
    return hashkey(len(data), hash(data), *arguments)


@cached(LRUCache(4096), key=_content_key, lock=_LOCK)
def image_size(data: bytes, media_type: str) -> tuple[int, int] | None:
    """The width and the height, or None if the header cannot be read."""
    try:
        return _open(data, media_type).size
    except Exception:  # Pillow's readers raise many kinds of error on damaged files.
        return None


@cached(LRUCache(4096), key=_content_key, lock=_LOCK)
def page_count(data: bytes) -> int | None:
    """The pages of a PDF, or None if it cannot be read."""
    from pypdf import PdfReader

    try:
        return PdfReader(BytesIO(data)).get_num_pages()
    except Exception:  # So does pypdf.
        return None


@cached(LRUCache(16_384), key=_content_key, lock=_LOCK)
def content_digest(data: bytes) -> str:
    """The same for the same bytes in every process."""
    return hashlib.sha256(data).hexdigest()


@cached(LRUCache(16 * MIB, lambda text: len(text) + 1024), key=_content_key, lock=_LOCK)
def pdf_text(data: bytes) -> str:
    """The text of a PDF. It is empty if most pages have none, as in a scan, or it is damaged."""
    from pypdf import PdfReader

    pages, size = list[str](), 0
    try:
        for page in PdfReader(BytesIO(data)).pages:
            if size > _MAX_PDF_CHARACTERS or len(pages) >= _MAX_PDF_PAGES:
                pages.append("[The remaining pages are left out.]")
                break
            pages.append(page.extract_text().strip())
            size += len(pages[-1])
    except Exception:
        return ""
    if 2 * pages.count("") > len(pages):
        return ""
    text = "\n\n".join(page or "[A page with no text.]" for page in pages)
    return text.encode(errors="replace").decode()  # A broken font can give lone surrogates.


def fitted_image(image: MediaPart, max_side: int | None, max_bytes: int | None) -> MediaPart | None:
    """The image itself if it is within the limits, else a smaller copy, or None if it has none."""
    data = image.data or b""
    side = max(image_size(data, image.media_type) or (0,))
    if side <= (max_side or side) and len(data) <= (max_bytes or len(data)):
        return image
    smaller = _scaled(data, image.media_type, min(side, max_side or side), max_bytes or len(data))
    return (
        image.model_copy(update={"data": smaller, "media_type": "image/jpeg"}) if smaller else None
    )


@cached(LRUCache(64 * MIB, lambda scaled: len(scaled) + 1024), key=_content_key, lock=_LOCK)
def _scaled(data: bytes, media_type: str, side: int, max_bytes: int) -> bytes:
    """A JPEG within the limits. It is empty if the image cannot be decoded."""
    from PIL import Image, ImageOps

    try:
        opened = _open(data, media_type)
        if opened.width * opened.height > MAX_PIXELS:
            return b""
        opened.draft(None, (side, side))
        upright = ImageOps.exif_transpose(opened).convert("RGBA")
    except Exception:
        return b""
    upright.thumbnail((side, side))
    image = Image.new("RGB", upright.size, "white")
    image.paste(upright, mask=upright)
    while True:
        image.save(written := BytesIO(), "JPEG", quality=85)
        if written.tell() <= max(max_bytes, 4096):
            return written.getvalue()
        side = int(max(image.size) * min(0.9 * (max_bytes / written.tell()) ** 0.5, 0.9))
        if side < _SMALLEST_SIDE:
            return b""
        image.thumbnail((side, side))


def _open(data: bytes, media_type: str) -> "Image":
    """With the one reader for its type, so that no other of Pillow's decoders sees the bytes."""
    from PIL import GifImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

    readers: dict[str, Callable[[BytesIO], Image]] = {
        "image/gif": GifImagePlugin.GifImageFile,
        "image/jpeg": JpegImagePlugin.JpegImageFile,
        "image/png": PngImagePlugin.PngImageFile,
        "image/webp": WebPImagePlugin.WebPImageFile,
    }
    return readers[media_type](BytesIO(data))
