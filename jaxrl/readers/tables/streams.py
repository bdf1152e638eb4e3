"""Files as bytes or text: unpacked, decoded, and held to a size."""

import bz2
import contextlib
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import IO, Any

import chardet

from jaxrl.core.errors import InputError
from jaxrl.readers.tables.report import Report

MAX_BYTES = 1_000_000_000  # after decompression
BLOCK = 4_000_000  # bytes, or characters
# Among all encodings, a few accented letters are too little to tell which.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_ENCODINGS = ("ascii", *_UNICODE, "cp1252", "gb18030")
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ENCRYPTED = 1  # among the flags of a zip's member


@contextlib.contextmanager
def open_bytes(path: Path, max_bytes: int | None = None) -> Iterator[IO[bytes]]:
    """A file, plain or as .gz, .bz2, .xz or a .zip of one. A fault is an `InputError`."""
    with _reading(path):
        check_size(path, path.stat().st_size, max_bytes)
        with _opener(path)(path, "rb") as file:
            yield file


def read_bytes(path: Path, max_bytes: int | None = None) -> bytes:
    """All that `open_bytes` holds."""
    with open_bytes(path, max_bytes) as file:
        content = file.read((max_bytes or MAX_BYTES) + 1)
    check_size(path, len(content), max_bytes)
    return content


def read_text(
    path: Path, report: Report, encoding: str | None = None, max_bytes: int | None = None
) -> str:
    """A whole file's text, as `decoded` gives it."""
    with decoded(io.BytesIO(read_bytes(path, max_bytes)), path, report, encoding) as text:
        return text.read().removeprefix("\ufeff")


@contextlib.contextmanager
def decoded(
    file: IO[bytes], path: Path, report: Report, encoding: str | None
) -> Iterator[io.TextIOWrapper]:
    """`file` as text with plain newlines. Without an `encoding`, chardet judges its first block."""
    if encoding is None:
        start = file.read(BLOCK) + file.readline(BLOCK)
        found = chardet.detect(start, max_bytes=2 * BLOCK, include_encodings=_ENCODINGS)
        encoding = (found["encoding"] or "ascii").replace("ascii", "utf-8")
        if encoding.lower() not in _UNICODE:
            other = "cp1252" if encoding.lower().startswith("gb") else "gbk"
            report.guess(f"read the text as {encoding}", "encoding", other)
        file.seek(0)
    try:
        yield io.TextIOWrapper(file, encoding)
    except UnicodeError as error:
        at = getattr(error, "start", 0)
        near = getattr(error, "object", b"")[max(at - 20, 0) : at + 20]
        raise InputError(
            f"{path} is not {encoding} text, near {near!r}; if it is text, give its encoding, "
            f"such as {report.option('encoding', 'cp1252')}"
        ) from None


@contextlib.contextmanager
def open_zip(path: Path, max_bytes: int | None = None) -> Iterator[zipfile.ZipFile]:
    """A zip that unpacks to at most `max_bytes`. A fault in reading it is an `InputError`."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), max_bytes)
        if any(member.flag_bits & _ENCRYPTED for member in archive.infolist()):
            raise InputError(f"{path} has a password; unpack it first")
        yield archive


def files_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The members of a zip, less its folders and hidden files."""
    members = (member for member in archive.infolist() if not member.is_dir())
    return [member for member in members if not is_hidden(PurePath(member.filename))]


def read_members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of each file in a zip, which may itself be a .gz, .bz2 or .xz."""
    size = 0
    with open_zip(path) as archive:
        for member in files_in(archive):
            with _open_member(archive, member) as file:
                content = file.read(MAX_BYTES - size + 1)
            check_size(path, size := size + len(content))
            yield member.filename, content


def is_hidden(path: PurePath) -> bool:
    """Whether this relative path is one that a system or a program leaves behind."""
    parts = (part.startswith((".", "__", "~$")) for part in path.parts)
    return any(parts) or path.name.lower() in ("thumbs.db", "desktop.ini")


def check_size(path: object, size: int, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_BYTES):
        raise InputError(f"{path}: larger than the limit of {limit:,} bytes; split it")


def _opener(path: Path) -> Callable[..., Any]:
    """How to unpack a file. A zip goes by name, as a workbook is one."""
    plain: Any = _only_member if path.suffix.lower() == ".zip" else open
    with path.open("rb") as file:
        return _packer(file) or plain


def _packer(file: IO[bytes]) -> Any:
    """The `open` of the compression that the first bytes name, or None."""
    start = file.read(6)
    return next((each for magic, each in _PACKERS.items() if start.startswith(magic)), None)


@contextlib.contextmanager
def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with archive.open(member) as file:
        unpack = _packer(file) or contextlib.nullcontext
        file.seek(0)
        with unpack(file) as content:
            yield content


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    faults = (EOFError, NotImplementedError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
    try:
        yield
    except (OSError, *faults) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


@contextlib.contextmanager
def _only_member(path: Path, _: str) -> Iterator[IO[bytes]]:
    with open_zip(path) as archive:
        if len(members := files_in(archive)) != 1:
            raise InputError(f"{path} holds {len(members)} files; unpack it, or zip one file alone")
        with _open_member(archive, members[0]) as file:
            yield file
