"""The media type of a file, the same on every machine."""

import mimetypes
from pathlib import PurePath

# A machine's own table may lack these or name them otherwise: Windows calls a CSV file an Excel
# sheet, and Linux calls TypeScript a video.
_EXTENSIONS = {
    "image/png": "png",
    "image/jpeg": "jpg jpeg jpe jfif",
    "image/gif": "gif",
    "image/webp": "webp",
    "image/heic": "heic",
    "image/heif": "heif",
    "image/avif": "avif",
    "audio/wav": "wav",
    "audio/mpeg": "mp3",
    "audio/mp4": "m4a",
    "audio/ogg": "ogg oga opus",
    "audio/flac": "flac",
    "audio/aac": "aac",
    "video/mp4": "mp4",
    "video/webm": "webm",
    "video/quicktime": "mov",
    "application/pdf": "pdf",
    "application/json": "json ipynb",
    "application/xml": "xml",
    "application/yaml": "yaml yml",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "text/html": "html htm",
    "text/css": "css",
    "text/javascript": "js mjs cjs jsx",
    "text/markdown": "md markdown mdx",
    "text/x-python": "py pyi",
    "text/plain": "txt text log rst toml ini cfg conf jsonl ndjson sql sh bash ps1 bat ts tsx vue "
    "c h cc cpp hpp cs go rs java kt swift rb php pl lua r scala tex diff patch srt vtt",
}
_TYPES = {f".{name}": kind for kind, names in _EXTENSIONS.items() for name in names.split()}


def media_type_of(filename: str) -> str | None:
    if known := _TYPES.get(PurePath(filename).suffix.lower()):
        return known
    guessed, compression = mimetypes.guess_type(filename)
    return f"application/{compression}" if compression else guessed
