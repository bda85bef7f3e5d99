"""The rows of `names.toml`, whose head explains their fields. It is read only when needed."""

import functools
import re
from typing import NamedTuple

PEERS = {
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "catboost": "CatBoost",
    "sklearn": "scikit-learn",
}


class Row(NamedTuple):
    section: str
    names: dict[str, list[str]]  # by each of `PEERS`
    use: str = ""
    note: str = ""
    option: str = ""
    of: str = ""
    metric: str = ""
    scoring: str = ""

    @property
    def parameter(self) -> str | None:
        """Ours, in a row of parameters that has one."""
        return self.use.partition("=")[0] if self.section == "parameter" and self.use else None

    def peers_with(self, name: str) -> list[str]:
        return [PEERS[peer] for peer, names in self.names.items() if name in names]


@functools.cache
def all_rows() -> list[Row]:
    import tomllib
    from importlib import resources

    text = resources.files(__package__).joinpath("names.toml").read_text(encoding="utf-8")
    return [
        Row(section, {peer: fields.pop(peer, "").split() for peer in PEERS}, **fields)
        for section, rows in tomllib.loads(text).items()
        for fields in rows
    ]


def find(name: str, *sections: str) -> list[Row]:
    """The rows that list the name, in the first of these sections that has any."""
    by_section = _by_name().get(name, {})
    return next((by_section[each] for each in sections if each in by_section), [])


def find_value(parameter: str, value: object) -> Row | None:
    """A loss or a metric may carry settings, as in "ndcg@5" and "Quantile:alpha=0.9"."""
    if not (value is None or isinstance(value, str | int | float)):
        return None
    found = [row for row in find(str(value), "value") if row.of == parameter]
    section = {"loss": "loss", "scoring": "metric", "metrics": "metric"}.get(parameter)
    if section and isinstance(value, str):
        found += find(re.sub(r"@.*|:\w+=.*", "", value), section)
    return found[0] if found else None


@functools.cache
def _by_name() -> dict[str, dict[str, list[Row]]]:
    index: dict[str, dict[str, list[Row]]] = {}
    for row in all_rows():
        for name in {name for names in row.names.values() for name in names}:
            index.setdefault(name, {}).setdefault(row.section, []).append(row)
    return index
