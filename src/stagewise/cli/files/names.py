"""Find columns by their names, in whatever letter case or spacing."""

import difflib
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from stagewise.cli.terminal import remark

# What pandas, Dask and R call row labels that have no name, once these have become a column.
_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1")
_NO_NAME = re.compile(r"|Unnamed: \d+")


def folded(name: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain.removeprefix("# ")  # as NumPy starts a header


def find_columns(
    wanted: Iterable[str], names: Sequence[str], path: Path, advice: str = ""
) -> dict[str, str]:
    """The file's own spelling of each wanted name."""
    found, present = {name: name for name in wanted}, set(names)
    if absent := [name for name in found if name not in present]:
        spare: dict[str, list[str]] = {}
        for name in itertools.filterfalse(found.__contains__, names):
            spare.setdefault(folded(name), []).append(name)
        for name in absent:
            spellings = spare.pop(folded(name), [])
            if len(spellings) != 1:
                raise ValueError(f"{path} has no column {name!r}. {_hint(name, names, advice)}")
            found[name] = spellings[0]
    return found


def listed(values: Iterable[str], columns: Sequence[str], path: Path) -> list[str]:
    """Columns from an option that may be repeated, or hold several with commas between."""
    names = [
        name
        for value in values
        for name in ([value] if value in columns else map(str.strip, value.split(",")))
    ]
    return list(find_columns(names, columns, path).values())


def matched_names(
    needed: Collection[str], names: list[str], path: Path, advice: str = ""
) -> list[str]:
    """A file's names, with the `needed` ones as the caller spells them."""
    found = find_columns(needed, names, path, advice)
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{path} has {count} columns named {name!r}.")
    respelt = {own: name for name, own in found.items() if own != name}
    if respelt:
        taken = ", ".join(f"{own!r} for {name!r}" for own, name in respelt.items())
        remark(f"In {path}, took {taken}.")
    return [respelt.get(name, name) for name in names]


def index_positions(names: Sequence[str]) -> list[int]:
    """Of the columns that hold row labels without a name. There may be several levels."""
    n_leading = len(list(itertools.takewhile(_NO_NAME.fullmatch, names)))
    return [at for at, name in enumerate(names) if at < n_leading or _INDEX.fullmatch(name)]


def _hint(name: str, names: Sequence[str], advice: str) -> str:
    by_folded = {folded(each): each for each in names}
    if "," in name and all(folded(part) in by_folded for part in name.split(",")):
        return "For several targets, repeat --target."
    if close := difflib.get_close_matches(folded(name), by_folded, 1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    shown = ", ".join(map(repr, names[:8]))[:200] + (", …" if len(names) > 8 else "")
    return f"It has {shown}.{advice}"
