"""The text of a file of games, or of each file in a zip of them."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import streams
from jaxrl.readers.tables.report import Report


def read_texts(path: Path, report: Report, encoding: str | None) -> Iterator[tuple[str, str]]:
    """Each file's name, for messages, and its text."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the files in it, as in {path / '*.pbn'}")
    if not zipfile.is_zipfile(path):
        yield str(path), _decoded(streams.read_bytes(path), path, report, encoding)
        return
    for name, content in streams.read_members(path):
        yield f"{path}/{name}", _decoded(content, path, report, encoding)


def _decoded(content: bytes, path: Path, report: Report, encoding: str | None) -> str:
    with streams.decoded(io.BytesIO(content), path, report, encoding) as text:
        # Archives join files of several encodings, which differ only in names and comments.
        text.reconfigure(errors="replace")
        return text.read().replace("\ufeff", "").replace("\x1a", "")  # DOS ends a file with Ctrl-Z
