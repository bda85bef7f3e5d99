"""Open a file as batches of rows. Cells of text stay text: `cli.columns` says what they mean."""

from stagewise.cli.files.formats import is_libsvm, open_table
from stagewise.cli.files.table import TableFile

__all__ = ["TableFile", "is_libsvm", "open_table"]
