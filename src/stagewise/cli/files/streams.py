"""Open a file's text, through any compression."""

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from stagewise.cli.options import Reading


def first_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise ValueError(f"{path} is not a regular file; save it to one first.")
    with path.open("rb") as file:
        return file.read(16)


@contextlib.contextmanager
def open_text(path: Path, reading: Reading) -> Iterator[io.TextIOWrapper]:
    encoding = reading.encoding or "utf-8"
    try:
        codec = codecs.lookup(encoding).name
        "".encode(codec)  # some codecs are not for text
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not an encoding.") from None
    try:
        with _open_bytes(path) as file:
            yield io.TextIOWrapper(file, "utf-8-sig" if codec == "utf-8" else codec)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Name its encoding with --encoding, such as cp1252 or "
            "utf-16."
        ) from None


def is_utf8(path: Path) -> bool:
    if path.is_dir():  # of Parquet files
        return True
    with _open_bytes(path) as file, contextlib.suppress(UnicodeError):
        text = io.TextIOWrapper(file, "utf-8")
        if "\0" not in text.readline():  # as it is in UTF-16
            while text.read(2**20):
                pass
            return True
    return False


@contextlib.contextmanager
def _open_bytes(path: Path) -> Iterator[Any]:
    start = first_bytes(path)
    opener = next(opener for magic, opener in _OPENERS.items() if re.match(magic, start))
    try:
        with opener(path) as file:
            yield file
    except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        if getattr(error, "errno", None):  # the fault is the system's, and not the file's
            raise
        raise ValueError(f"{path} is damaged or cut short: {error}") from None


def _open_only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise ValueError(f"{path} is an archive of {len(names)} files; extract the table.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a rare kind of compression
            raise ValueError(f"Cannot unpack {path}: {error}") from None


_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"PK\x03\x04": _open_only_member,
    rb"": lambda path: path.open("rb"),
}
