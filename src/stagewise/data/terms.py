"""Texts as tf-idf vectors over their terms: words, pairs of adjacent words, and parts of words.

A term is known by its hash, so a model holds no word of the texts. A matrix of texts by terms
would repeat a word's parts wherever the word stands, and be five times as large. So it is kept as a
product, through the tokens: the distinct words and pairs.
"""

import array
import functools
import itertools
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from stagewise.data.words import words_of
from stagewise.runtime.arrays import Array
from stagewise.runtime.elementary import array_log

_PART_LENGTHS = (3, 4, 5)
_PARTS_WEIGHT = 0.7  # the norm of all of a word's parts, beside 1 for the word
_LEAST_ROWS = 2  # of a term that is worth knowing


class Tokens(NamedTuple):
    """Nothing in a text's row, not even its order, depends on the other texts."""

    counts: Any  # CSR (texts, tokens): the root of how often the text has the token
    terms: Array  # int64: the terms of each token in turn
    shares: Array  # float32, beside `terms`: each one's weight in its token
    starts: Array  # (tokens + 1): where each token's terms start
    lengths: Array  # (texts): how many words

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        words, sequence, lengths = _numbered_words(texts)
        spelt = [_terms_of(word) for word in words]
        sizes = np.fromiter(map(len, spelt), np.int64, len(spelt))
        terms = np.fromiter(itertools.chain.from_iterable(spelt), np.int64, sizes.sum())
        starts = np.cumsum(sizes) - sizes
        shares = np.repeat(_PARTS_WEIGHT / np.sqrt(np.maximum(sizes - 1, 1)), sizes)
        shares[starts] = 1

        owners, hashes = np.repeat(np.arange(len(texts)), lengths), terms[starts][sequence]
        adjacent = owners[1:] == owners[:-1]
        pair_hashes = (hashes[:-1] << 32 | hashes[1:])[adjacent]
        pairs, pair_numbers = np.unique(pair_hashes, return_inverse=True)
        cells = (
            np.concatenate([owners, owners[1:][adjacent]]),
            np.concatenate([sequence, len(words) + pair_numbers]),
        )
        shape = (len(texts), len(words) + len(pairs))
        counts = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape)
        counts.sum_duplicates()  # which SciPy 1.13.0 leaves undone
        np.sqrt(counts.data, out=counts.data)
        return cls(
            counts,
            np.concatenate([terms, pairs]),
            np.concatenate([shares, np.ones(len(pairs))], dtype=np.float32),
            np.concatenate([starts, len(terms) + np.arange(len(pairs) + 1)]),
            lengths,
        )


class Vectors(NamedTuple):
    """The matrix `tokens @ terms`, of shape (texts, terms). Its rows have about unit length."""

    tokens: Any  # CSR (texts, tokens)
    terms: Any  # CSR (tokens, terms)

    def times(self, by_term: Array) -> Array:
        return self.tokens @ (self.terms @ by_term)

    def transposed_times(self, by_text: Array) -> Array:
        return self.terms.T @ (self.tokens.T @ by_text)


class Vocabulary(NamedTuple):
    terms: Array  # int64, ascending
    idf: Array  # float32: each one's inverse document frequency

    @classmethod
    def of(cls, tokens: Tokens, rows: Array, most_terms: int) -> Self:
        """The commonest terms. `rows` counts the rows that have each text."""
        counts = tokens.counts
        entries = np.repeat(rows, np.diff(counts.indptr))
        by_token = np.bincount(counts.indices, entries, counts.shape[1])
        terms, numbers = np.unique(tokens.terms, return_inverse=True)
        by_term = np.bincount(numbers, np.repeat(by_token, np.diff(tokens.starts)), len(terms))
        n_kept = min(np.count_nonzero(by_term >= _LEAST_ROWS), most_terms)
        kept = np.sort(np.argsort(-by_term, kind="stable")[:n_kept])
        idf = 1 + array_log(np.maximum((1 + rows.sum()) / (1 + by_term[kept]), 1))
        return cls(terms[kept], idf.astype(np.float32))

    def vectors(self, tokens: Tokens) -> Vectors:
        """Unknown terms are left out."""
        places = np.searchsorted(self.terms, tokens.terms).clip(max=len(self.terms) - 1)
        known = self.terms[places] == tokens.terms
        weights = (tokens.shares * self.idf[places])[known]
        starts = np.concatenate([[0], np.cumsum(known)])[tokens.starts]
        n_tokens, counts = len(starts) - 1, tokens.counts
        terms = sparse.csr_array((weights, places[known], starts), (n_tokens, len(self.terms)))

        squares = _row_sums(weights * weights, starts)
        norms = np.sqrt(_row_sums(counts.data**2 * squares[counts.indices], counts.indptr))
        scaled = counts.data / np.repeat(np.where(norms > 0, norms, 1), np.diff(counts.indptr))
        structure = (scaled.astype(np.float32), counts.indices, counts.indptr)
        return Vectors(sparse.csr_array(structure, counts.shape), terms)


def _numbered_words(texts: Sequence[str]) -> tuple[list[str], Array, Array]:
    """The distinct words, sorted; the number of each word of each text; and the texts' lengths."""
    number_of: dict[str, int] = defaultdict(itertools.count().__next__)

    @functools.cache
    def numbers_in(stretch: str) -> bytes:
        """What stands between two spaces mostly recurs, and is then not cut up again."""
        return array.array("i", map(number_of.__getitem__, words_of(stretch))).tobytes()

    by_text = [b"".join(map(numbers_in, text.split())) for text in texts]
    sequence = np.frombuffer(b"".join(by_text), np.intc)
    lengths = np.fromiter(map(len, by_text), np.int64, len(texts)) // sequence.itemsize
    words, ranks = sorted(number_of), np.empty(len(number_of), np.int64)
    ranks[[number_of[word] for word in words]] = np.arange(len(words))
    return words, ranks[sequence], lengths


def _terms_of(word: str) -> list[int]:
    """The word itself, and then its parts, in which a space marks its start and its end."""
    padded = f" {word} "
    parts = [
        padded[start : start + length]
        for length in _PART_LENGTHS
        if length < len(padded)
        for start in range(len(padded) - length + 1)
    ]
    return [zlib.crc32(each.encode(errors="surrogatepass")) for each in (padded, *parts)]


def _row_sums(entries: Array, starts: Array) -> Array:
    n_rows = len(starts) - 1
    return np.bincount(np.repeat(np.arange(n_rows), np.diff(starts)), entries, n_rows)
