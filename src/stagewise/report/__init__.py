"""One self-contained page about a model and some labelled rows."""

from stagewise.runtime.extras import require_extra

require_extra("plot", "matplotlib", "jinja2")

from stagewise.report.page import write_report  # noqa: E402

__all__ = ["write_report"]
