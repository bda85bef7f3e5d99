"""Write a file so that it appears only once it is whole."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is whole and on disk."""
    if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        yield path
    elif (descriptor := _descriptor(path)) is not None:
        yield from _sent_to(descriptor)
    else:
        yield from _renamed_to(path)


def _descriptor(path: Path) -> int | None:
    """The number of the open file for which a name such as /dev/stdout stands."""
    while path.exists():
        if path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _sent_to(descriptor: int) -> Iterator[Path]:
    """Opening the file by name would empty it, even if the shell opened it to append."""
    with tempfile.TemporaryDirectory() as folder:
        temporary = Path(folder, "output")
        yield temporary
        with temporary.open("rb") as source, open(descriptor, "wb", closefd=False) as target:
            shutil.copyfileobj(source, target)


def _renamed_to(path: Path) -> Iterator[Path]:
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder of {path} does not exist.")
    temporary = target.with_name(f".{secrets.token_hex(6)}.{target.name[-64:]}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
