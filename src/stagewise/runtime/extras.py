"""Optional dependencies."""

import importlib.util


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ImportError(
                f"This needs {module}. Install it with: pip install {' '.join(modules)} "
                f'(or pip install ".[{extra}]" in a clone of Stagewise).'
            )
