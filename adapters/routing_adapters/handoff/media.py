"""Which attachments a target can read."""

import re
from collections.abc import Callable, Iterable, Iterator

from routing_adapters.errors import UnsupportedInputError
from routing_adapters.handoff.attachments import fitted_image, page_count
from routing_adapters.profile import IMAGES, Profile
from routing_history.limits import MIB
from routing_history.messages import MediaPart, Message, Part, TextPart

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
    "application/pdf": rb"%PDF-",
}
_TEXT_TYPES = frozenset({"text/*", "application/json", "application/xml", "application/yaml"})


def readable_form(media: MediaPart, profile: Profile) -> MediaPart | TextPart | None:
    """The attachment as the target can read it, or None if it cannot."""
    if media.data is None:
        accepted = (profile.media_types, profile.media_url_types)
        return media if all(is_among(media.media_type, types) for types in accepted) else None
    if is_among(media.media_type, _TEXT_TYPES):
        try:
            text = media.data.decode("utf-8-sig")
        except UnicodeDecodeError:
            return None
        return TextPart(text=f"[Attachment: {describe(media)}]\n{text}")
    media_type = _actual_type(media.data, media.media_type)
    if not (media_type and media.data and is_among(media_type, profile.media_types)):
        return None
    if media_type != media.media_type:  # Anthropic refuses an image that is not of its stated type.
        media = media.model_copy(update={"media_type": media_type})
    if media_type in IMAGES:
        return fitted_image(media, profile.max_image_side, profile.max_image_bytes)
    return None if _broken_limit(media, profile) else media


def _broken_limit(media: MediaPart, profile: Profile) -> str | None:
    """How an attachment that cannot be scaled down is too large, if it is."""
    data, most = media.data or b"", profile.max_media_bytes
    if most and len(data) > most:
        return f"It is {len(data) / MIB:,.1f} MiB, and the limit is {most / MIB:,.1f} MiB"
    most = profile.max_pdf_pages
    if most and media.media_type == "application/pdf" and (pages := page_count(data) or 0) > most:
        return f"It has {pages:,} pages, and the limit is {most:,}"
    return None


def _actual_type(data: bytes, stated: str) -> str | None:
    """None for a false image, such as an error page: it would fail this and every later request."""
    found = (kind for kind, signature in _SIGNATURES.items() if re.match(signature, data))
    return next(found, None if stated in IMAGES else stated)


def check_readable(new_input: Iterable[Message], profile: Profile, route: str) -> None:
    """Refuse new input that would reach the model as no more than a note."""
    for problem in unreadable_media(new_input, profile):
        raise UnsupportedInputError(f"Route {route!r} cannot read {problem}.")


def unreadable_media(new_input: Iterable[Message], profile: Profile) -> Iterator[str]:
    """Each attachment that the target cannot read, with the remedy."""
    for part in (part for message in new_input for part in message.parts):
        if part.type != "media" or profile.verbatim or readable_form(part, profile):
            continue
        if part.data == b"":
            remedy = "The attachment is empty"
        elif part.data and is_among(part.media_type, _TEXT_TYPES):
            remedy = "Save it as UTF-8"
        elif part.data and not _actual_type(part.data, part.media_type):
            remedy = "Its bytes are not a PNG, JPEG, GIF or WebP image"
        elif part.data is None and is_among(part.media_type, profile.media_types):
            remedy = "It does not fetch URLs, so pass the bytes"
        elif part.media_type in IMAGES & profile.media_types:
            remedy = "It is over the route's limit, and too damaged or too large to be scaled down"
        elif is_among(part.media_type, profile.media_types) and (
            limit := _broken_limit(part, profile)
        ):
            remedy = f"{limit}. Split it, or use another route"
        else:
            readable = ", ".join(["text", *sorted(profile.media_types)])
            remedy = f"It reads: {readable}. Convert the attachment, or use another route"
        yield f"{describe(part)}. {remedy}"


def media_in(messages: Iterable[Message]) -> Iterator[MediaPart]:
    """Every attachment, in order, with those in tool results."""
    for message in messages:
        for part in message.parts:
            if part.type == "media":
                yield part
            elif part.type == "tool_result":
                yield from (piece for piece in part.content if piece.type == "media")


def replace_media(message: Message, change: Callable[[MediaPart], MediaPart | TextPart]) -> Message:
    """The message with each of its attachments changed, in order."""

    def changed(part: Part) -> Part:
        if part.type == "tool_result":
            return part.model_copy(update={"content": tuple(map(changed, part.content))})
        return change(part) if part.type == "media" else part

    if not any(media_in([message])):
        return message
    return message.model_copy(update={"parts": tuple(map(changed, message.parts))})


def describe(media: MediaPart) -> str:
    label = media.filename or media.url
    return f"{label} ({media.media_type})" if label else media.media_type


def is_among(media_type: str, accepted: frozenset[str]) -> bool:
    return media_type in accepted or media_type.split("/")[0] + "/*" in accepted
