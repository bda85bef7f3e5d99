"""Tell a file's format by its contents, and hand it to that format's reader."""

import re
import zipfile
from collections.abc import Callable, Collection
from pathlib import Path

from stagewise.cli.files.arff import open_arff
from stagewise.cli.files.columnar import open_feather, open_parquet, open_parquet_folder
from stagewise.cli.files.delimited import open_delimited
from stagewise.cli.files.streams import first_bytes, open_text
from stagewise.cli.files.table import Notes, TableFile
from stagewise.cli.files.workbook import open_workbook
from stagewise.cli.options import Reading

Opener = Callable[[Path, Reading, Collection[str], Notes], TableFile]

_BINARY: dict[bytes, Opener] = {
    rb"PAR1[^\s -~]": open_parquet,
    rb"ARROW1\0": open_feather,
    rb"\xd0\xcf\x11\xe0": open_workbook,
}
_UNSUPPORTED = {
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"7z\xbc\xaf|Rar!\x1a": "an archive",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "XML or HTML",
    rb"SQLite format 3": "an SQLite database",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"\x89HDF": "HDF5",
    rb"FEA1[^\s -~]": "in version 1 of Feather",
    rb"\xff{4}": "an Arrow stream",
    rb"STAGEWISE\r\n\0": "a model",
}
_NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf))"
_LIBSVM_ROW = re.compile(rf"{_NUMBER}(\s+qid:\S+)?(\s+\d+:[^\s:,;|]+)*\s*(#.*)?")
_SAYS_NOTHING = re.compile(rf"({_NUMBER})?\s*(#.*)?|%.*")  # a comment, or a label alone


def open_table(
    path: Path, reading: Reading, needed: Collection[str], usual: Notes | None = None
) -> TableFile:
    """A table that holds the `needed` columns. `usual` tells of the file that was trained on."""
    opener = _binary_opener(path)
    if opener is None:
        is_arff = _telling_line(path, reading).lower().startswith("@relation")
        opener = open_arff if is_arff else open_delimited
    return opener(path, reading, needed, usual or {})


def is_libsvm(path: Path, reading: Reading, presumed: bool = False) -> bool:
    """`presumed` decides for a file with one number to a line, whose rows may all be empty."""
    if _binary_opener(path) or reading.separator:
        return False
    line = _telling_line(path, reading)
    return bool(_LIBSVM_ROW.fullmatch(line)) if line else presumed


def _binary_opener(path: Path) -> Opener | None:
    if path.is_dir():
        return open_parquet_folder
    start = first_bytes(path)
    if not start:
        raise ValueError(f"{path} is empty.")
    for magic, what in _UNSUPPORTED.items():
        if re.match(magic, start):
            raise ValueError(f"{path} is {what}; give the table as CSV or Parquet.")
    if start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                return open_workbook
    return next((opener for magic, opener in _BINARY.items() if re.match(magic, start)), None)


def _telling_line(path: Path, reading: Reading) -> str:
    with open_text(path, reading) as text:
        return next(
            (line for line in map(str.strip, text) if not _SAYS_NOTHING.fullmatch(line)), ""
        )
