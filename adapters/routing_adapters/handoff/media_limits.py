"""Keeping all the attachments of a request within the target's limits."""

from collections.abc import Iterator, Sequence
from functools import partial

from routing_adapters.errors import UnsupportedInputError
from routing_adapters.handoff.attachments import fitted_image
from routing_adapters.handoff.media import describe, media_in, readable_form, replace_media
from routing_adapters.handoff.steps import Step
from routing_adapters.profile import IMAGES, Profile
from routing_adapters.protocol import Change
from routing_history.limits import MIB
from routing_history.messages import MediaPart, Message, TextPart

_SMALL_SIDE, _SMALL_BYTES = 2_000, MIB


def fit_media(
    steps: list[Step], profile: Profile, new_input: Sequence[Message], changes: list[Change]
) -> list[Step]:
    """The steps with their images scaled down if need be, then with notes for the oldest media.

    Raises:
        UnsupportedInputError: The new input alone is over a limit.
    """
    images, size = _totals(_media_of(steps))
    too_many = images > (profile.max_large_images or images)
    if too_many or size > (profile.max_media_bytes or size):
        scaled = [
            s.edited("small", partial(_scale, s), profile) if s.has_media else s for s in steps
        ]
        if _media_of(scaled) != _media_of(steps):
            changes.append(Change("media", "scaled images down, as the request has so many"))
        steps = scaled
    media = _media_of(steps)
    images, size = _totals(media)
    excess = _excess(images, profile.max_images), _excess(size, profile.max_media_bytes)
    if not any(excess):
        return steps
    left_out = set(_oldest(media, _positions_of(new_input, steps, profile), *excess))
    images, size = _totals([part for n, part in enumerate(media) if n not in left_out])
    if images > (profile.max_images or images):
        raise UnsupportedInputError(
            f"This message has {images:,} images, and the route takes {profile.max_images:,} in a "
            "request. Send fewer, or use another route."
        )
    if size > (profile.max_media_bytes or size):
        raise UnsupportedInputError(
            f"This message's attachments are {size / MIB:,.1f} MiB, and the route takes "
            f"{(profile.max_media_bytes or 0) / MIB:,.1f} MiB in a request. Send fewer or smaller "
            "ones, or use another route."
        )
    detail = f"replaced the oldest {len(left_out)} of {len(media)} attachments by notes"
    changes.append(Change("media", f"{detail}, to stay within the limits of a request"))
    return list(_with_notes(steps, left_out, profile))


def _media_of(steps: Sequence[Step]) -> list[MediaPart]:
    return [media for step in steps if step.has_media for media in media_in(step.messages)]


def _totals(media: Sequence[MediaPart]) -> tuple[int, int]:
    """The number of images, and the bytes of all."""
    return sum(m.media_type in IMAGES for m in media), sum(len(m.data or b"") for m in media)


def _excess(amount: int, limit: int | None) -> int:
    """Rounded up to a quarter of the limit, so that the request keeps its prefix for a while."""
    if limit is None or amount <= limit:
        return 0
    unit = max(limit // 4, 1)
    return -((limit - amount) // unit) * unit


def _positions_of(new_input: Sequence[Message], steps: Sequence[Step], profile: Profile) -> range:
    """Where its attachments stand among all: last in the step that opens the last turn."""
    opening = next(n for n, step in enumerate(steps) if step.turn == steps[-1].turn)
    end = len(_media_of(steps[: opening + 1]))
    forms = [readable_form(media, profile) for media in media_in(new_input)]
    return range(end - sum(isinstance(form, MediaPart) for form in forms), end)


def _oldest(media: Sequence[MediaPart], spared: range, images: int, size: int) -> Iterator[int]:
    for position, part in enumerate(media):
        is_image = part.media_type in IMAGES
        if position not in spared and ((images > 0 and is_image) or (size > 0 and part.data)):
            images, size = images - is_image, size - len(part.data or b"")
            yield position


def _with_notes(steps: Sequence[Step], left_out: set[int], profile: Profile) -> Iterator[Step]:
    position = 0
    for step in steps:
        count = sum(1 for _ in media_in(step.messages)) if step.has_media else 0
        gone = tuple(position + n in left_out for n in range(count))
        position += count
        yield step.edited(gone, partial(_note, step, gone), profile) if any(gone) else step


def _scale(step: Step) -> list[Message]:
    def smaller(media: MediaPart) -> MediaPart:
        is_image = media.data and media.media_type in IMAGES
        return (fitted_image(media, _SMALL_SIDE, _SMALL_BYTES) if is_image else None) or media

    return [replace_media(message, smaller) for message in step.messages]


def _note(step: Step, gone: Sequence[bool]) -> list[Message]:
    is_gone = iter(gone)

    def note(media: MediaPart) -> MediaPart | TextPart:
        text = f"[An attachment that was left out: {describe(media)}]"
        return TextPart(text=text) if next(is_gone) else media

    return [replace_media(message, note) for message in step.messages]
