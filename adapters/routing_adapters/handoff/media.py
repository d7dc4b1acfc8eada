"""Which attachments a target can read."""

import re
from collections.abc import Iterable, Iterator

from routing_adapters.errors import UnsupportedInputError
from routing_adapters.profile import IMAGES, Profile
from routing_history.messages import MediaPart, Message, TextPart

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
        return media if all(_is_among(media.media_type, types) for types in accepted) else None
    if _is_among(media.media_type, _TEXT_TYPES):
        try:
            text = media.data.decode("utf-8-sig")
        except UnicodeDecodeError:
            return None
        return TextPart(text=f"[Attachment: {describe(media)}]\n{text}")
    media_type = _actual_type(media.data, media.media_type)
    if not (media_type and media.data and _is_among(media_type, profile.media_types)):
        return None
    if media_type != media.media_type:  # Anthropic refuses an image that is not of its stated type.
        return media.model_copy(update={"media_type": media_type})
    return media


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
        elif part.data and _is_among(part.media_type, _TEXT_TYPES):
            remedy = "Save it as UTF-8"
        elif part.data and not _actual_type(part.data, part.media_type):
            remedy = "Its bytes are not a PNG, JPEG, GIF or WebP image"
        elif part.data is None and _is_among(part.media_type, profile.media_types):
            remedy = "It does not fetch URLs, so pass the bytes"
        else:
            readable = ", ".join(["text", *sorted(profile.media_types)])
            remedy = f"It reads: {readable}. Convert the attachment, or use another route"
        yield f"{describe(part)}. {remedy}"


def describe(media: MediaPart) -> str:
    label = media.filename or media.url
    return f"{label} ({media.media_type})" if label else media.media_type


def _is_among(media_type: str, accepted: frozenset[str]) -> bool:
    return media_type in accepted or media_type.split("/")[0] + "/*" in accepted
