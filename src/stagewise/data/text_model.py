"""What a model knows of a column of text: linear functions of its tf-idf vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stagewise.data.cells import level_name
from stagewise.data.table import DenseTable
from stagewise.data.terms import Tokens, Vocabulary
from stagewise.runtime.arrays import Array

_TEXTS_AT_ONCE = 20_000


class TextModel(NamedTuple):
    """Its features are a text's length in words, and then one for each column of `weights`."""

    columns: tuple[int]
    terms: Array  # this and `idf` are a `Vocabulary`
    idf: Array
    weights: Array  # float32 (terms, features - 1)

    @property
    def n_features(self) -> int:
        return 1 + self.weights.shape[1]

    def features_of(self, table: DenseTable) -> Array:
        """(rows, features), with NaN for a missing or blank cell."""
        column = table.cells_of(self.columns[0])
        codes, places = np.unique(column.codes, return_inverse=True)
        texts = [level_name(column.cells[code]) if code >= 0 else "" for code in codes.tolist()]
        starts = range(0, len(texts) or 1, _TEXTS_AT_ONCE)
        blocks = [self._of_texts(texts[start : start + _TEXTS_AT_ONCE]) for start in starts]
        return np.concatenate(blocks)[places]

    def _of_texts(self, texts: Sequence[str]) -> Array:
        tokens = Tokens.of(texts)
        vectors = Vocabulary(self.terms, self.idf).vectors(tokens)
        return with_lengths(tokens.lengths, vectors.times(self.weights))


def with_lengths(lengths: Array, scores: Array) -> Array:
    """The features, given the scores by `weights`."""
    features = np.concatenate([lengths[:, None], scores], axis=1, dtype=np.float32)
    features[lengths == 0] = np.nan
    return features
