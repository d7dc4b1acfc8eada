"""Attachments as the URLs and base64 text that every format uses for them."""

import base64
import mimetypes
from urllib.parse import unquote_to_bytes, urlsplit

from routing_history.limits import check_attachment_size
from routing_history.messages import MediaPart


def media_from_url(
    url: str, likely_type: str, *, filename: str | None = None, detail: str | None = None
) -> MediaPart:
    """An attachment from a web or data URL. `likely_type` stands where the URL names no type."""
    if not url.startswith("data:"):
        media_type = mimetypes.guess_type(urlsplit(url).path)[0] or likely_type
        if media_type.split("/")[0] != likely_type.split("/")[0]:  # such as photo.php
            media_type = likely_type
        return MediaPart(media_type=media_type, url=url, filename=filename, detail=detail)
    header, _, payload = url.partition(",")
    data = decode_base64(payload) if header.endswith(";base64") else unquote_to_bytes(payload)
    media_type = header.removeprefix("data:").split(";")[0].lower() or likely_type
    return MediaPart(media_type=media_type, data=data, filename=filename, detail=detail)


def decode_base64(encoded: str) -> bytes:
    check_attachment_size(len(encoded) * 3 // 4 - 2)
    return base64.b64decode(encoded + "==", altchars=b"-_")


def media_base64(media: MediaPart) -> str:
    return base64.b64encode(media.data or b"").decode()


def media_url(media: MediaPart) -> str:
    """The attachment's own URL, or its bytes as a data URL."""
    return media.url or f"data:{media.media_type};base64,{media_base64(media)}"


def media_filename(media: MediaPart) -> str:
    return media.filename or "attachment" + (mimetypes.guess_extension(media.media_type) or "")
