"""Rewrite the tables of `parameters.md` and `migrating.md` from those in the code."""

from pathlib import Path

from stagewise.estimators.foreign.table import PEERS, Row, all_rows
from stagewise.estimators.parameters import GROUPS
from stagewise.estimators.parameters.declaring import Group
from stagewise.estimators.parameters.describing import choice_names, literal, meaning

START, END = "<!-- tables -->", "<!-- end of tables -->"
TITLES = {
    "module": "Classes and functions",
    "parameter": "Parameters",
    "value": "Their values",
    "loss": "Objectives",
    "metric": "Metrics",
    "fit": "Arguments of `fit`",
    "callback": "Callbacks",
    "prediction": "Arguments of `predict`",
    "attribute": "Attributes and methods",
}


def table_of_group(group: Group) -> str:
    lines = [
        f"## {group.title}",
        "",
        "| Parameter | Default | Values | Meaning |",
        "|---" * 4 + "|",
    ]
    for name, declared in group.parameters.items():
        values = ", ".join(f"`{each}`" for each in choice_names(declared.allowed))
        text = "As above, with another default." if declared.inherited else meaning(declared)
        lines.append(f"| `{name}` | `{literal(declared.default)}` | {values} | {text} |")
    return "\n".join(lines)


def table_of_names(section: str) -> str:
    rows = [row for row in all_rows() if row.section == section]
    peers = [peer for peer in PEERS if any(row.names[peer] for row in rows)]
    lines = [f"## {TITLES[section]}", "", f"| {' | '.join(map(PEERS.get, peers))} | Stagewise |"]
    lines.append("|---" * (len(peers) + 1) + "|")
    for row in rows:
        prefix = f"{row.of}=" if row.of else ""
        theirs = [", ".join(f"`{prefix}{name}`" for name in row.names[peer]) for peer in peers]
        lines.append(f"| {' | '.join(theirs)} | {ours(row)} |")
    return "\n".join(lines)


def ours(row: Row) -> str:
    uses = [row.use.replace("VALUE", "...")]
    if row.metric:
        uses = [f'metrics=["{row.metric}"]', f'scoring="{row.scoring}"']
    return ". ".join(filter(None, [", ".join(f"`{each}`" for each in uses if each), row.note]))


def updated_pages() -> dict[Path, str]:
    tables = {
        "parameters.md": map(table_of_group, GROUPS),
        "migrating.md": map(table_of_names, TITLES),
    }
    pages = {}
    for name, own in tables.items():
        path = Path(__file__).with_name(name)
        page = path.read_text(encoding="utf-8")
        before, after = page[: page.index(START)], page[page.index(END) :]
        pages[path] = "\n\n".join([before + START, *own, after])
    return pages


if __name__ == "__main__":
    for path, page in updated_pages().items():
        path.write_text(page, encoding="utf-8")
