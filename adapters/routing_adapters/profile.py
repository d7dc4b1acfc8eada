"""What a target accepts in a replayed history."""

from dataclasses import dataclass

IMAGES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
PDF = frozenset({"application/pdf"})


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """The handoff's rules for one target. The defaults suit most chat APIs."""

    context_window: int | None = None
    """In tokens. With None, history is shortened only once the provider says that it must be."""
    call_id_pattern: str = r"[a-zA-Z0-9_-]{1,40}"
    """Other ids are replaced by nine letters and digits, which every provider accepts."""
    parameter_name_pattern: str | None = None
    """A tool's other parameters are renamed for the model, and named back in its calls."""
    media_types: frozenset[str] = IMAGES | PDF
    """What the model can read. An entry such as "audio/*" covers a whole family."""
    media_url_types: frozenset[str] = IMAGES
    """Which of those the provider also fetches from a URL."""
    max_image_side: int | None = None
    """In pixels. A larger image is scaled down."""
    max_image_bytes: int | None = None
    """A larger image is scaled down."""
    max_large_images: int | None = None
    """In a request with more images than this, each is scaled down to 2,000 pixels a side."""
    max_images: int | None = None
    """In one request. Notes take the place of the oldest."""
    max_media_bytes: int | None = None
    """Of all attachments in one request. Images are scaled down, and then the oldest give way."""
    max_pdf_pages: int | None = None
    tokens_per_pdf_page: int = 1_500
    supports_media_in_results: bool = False
    supports_tools: bool = True
    """Without tools, earlier calls and results are replayed as text."""
    supports_system_role: bool = True
    supports_later_system: bool = False
    """Whether a system message may stand after the conversation has begun."""
    supports_names: bool = False
    """Without it, a message's `name` is written in front of its text."""
    requires_reply_to_results: bool = False
    """Whether an assistant message must stand between a tool's result and the next user message."""
    requires_alternation: bool = False
    """Whether user and assistant messages must strictly take turns."""
    binds_reasoning: bool = False
    """Whether reasoning is refused once anything before it in the request has changed."""
    verbatim: bool = False
    """For code that reads any history: hide what belongs to others, and repair nothing."""
