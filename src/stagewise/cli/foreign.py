"""Answer another library's name for an option, or for its value, with ours."""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any

from stagewise.cli.options import parameter_options
from stagewise.estimators.foreign import advice
from stagewise.estimators.foreign.table import find


def about_options(error: Any, words: Sequence[str]) -> str:
    """The message of Typer's error. An unknown option brings advice on all among the `words`."""
    if type(error).__name__ != "NoSuchOption" or error.ctx is None:
        return error.format_message()
    known = {
        name for each in error.ctx.command.params for name in (*each.opts, *each.secondary_opts)
    }
    lines, first = {}, ["prediction"] if error.ctx.command.name == "predict" else []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        option, has_value, text = word.partition("=")
        name = option.removeprefix("--").replace("-", "_")
        rows = find(name, *first, "parameter", "fit", "prediction")
        if not option.startswith("--") or option in known:
            continue
        if option_for(name) in known:
            lines[option] = f"Use {option_for(name)}."
        elif rows:
            text = text if has_value else "" if following.startswith("--") else following
            value = _value(text) if text else advice.ANY_VALUE
            ours = rows[0].option.replace("VALUE", text or "VALUE")
            ours = f"Use {ours}." if ours.startswith("--") else ours
            lines[option] = as_options(ours or advice.for_rows(name, rows, value))
    if not lines:
        return error.format_message()
    unknown = ", ".join(dict.fromkeys([error.option_name, *lines]))
    return " ".join([f"No such option: {unknown}.", *map(": ".join, lines.items())])


def as_options(text: str) -> str:
    """Advice, with each of its parameters spelt as an option."""
    options = {each.name for each in parameter_options()}

    def respell(code: re.Match[str]) -> str:
        name, _, value = re.sub(r"^GradientBoosting\w+\(|(, \w+=\.+)?\)$", "", code[1]).partition(
            "="
        )
        if name not in options:
            return code[1]
        if name == "metrics":
            value = value.strip("[]").replace(" ", "")
        return " ".join([option_for(name), value.replace('"', "")]).strip()

    return re.sub("`([^`]*)`", respell, text)


def _value(text: str) -> object:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return text


def option_for(name: str) -> str:
    return f"--{name.replace('_', '-')}"
