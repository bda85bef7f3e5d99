"""Rewrite the tables of `parameters.md` from the declarations of the parameters."""

from pathlib import Path

from stagewise.estimators.parameters import GROUPS
from stagewise.estimators.parameters.declaring import Group
from stagewise.estimators.parameters.describing import choice_names, literal, meaning

PAGE = Path(__file__).with_name("parameters.md")
START, END = "<!-- tables -->", "<!-- end of tables -->"


def table(group: Group) -> str:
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


def updated(page: str) -> str:
    before, after = page[: page.index(START)], page[page.index(END) :]
    return "\n\n".join([before + START, *map(table, GROUPS), after])


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
