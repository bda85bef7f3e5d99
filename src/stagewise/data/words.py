"""The words of a text in any script, and whether a column's cells are text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

import numpy as np

from stagewise.data.sampling import sample_cells

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Accents and vowel signs, at which `\w` would cut a word: Latin, Hebrew, Arabic, Indic to Khmer.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u109f\u1780-\u17d3"
_WORD = re.compile(rf"[\w{_MARKS}]+|\S")
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")

_RARE_ROWS, _RARE_SHARE = 20, 0.05  # a level with fewer rows is rare; of all rows, in such levels
_FEWEST_TEXTS = 16
_LONG_WORD = 12  # letters. It may be a phrase of a script without spaces, such as Thai


def words_of(text: str) -> list[str]:
    """In lower case. A punctuation mark or an emoji is a word of its own."""
    if not text.isascii():
        text = _UNSPACED_CHARACTER.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))
    return _WORD.findall(text.casefold().replace("_", " "))


def is_text(rows_by_level: Mapping[str, int]) -> bool:
    """Whether words may tell what a category's levels, each taken whole, cannot.

    That needs rare levels, made of words that other levels have too. An identifier fails the second
    test, since its parts hold digits or stand alone.
    """
    counts = np.fromiter(rows_by_level.values(), np.int64, len(rows_by_level))
    if (
        len(counts) < _FEWEST_TEXTS
        or counts[counts < _RARE_ROWS].sum() < _RARE_SHARE * counts.sum()
    ):
        return False
    texts = [_lettered_words(level) for level in sample_cells(list(rows_by_level), counts)]
    n_texts = Counter(word for words in texts for word in words)

    def is_phrase(words: set[str]) -> bool:
        shares_a_word = any(1 < n_texts[word] < len(texts) for word in words)
        unspaced = any(len(word) >= _LONG_WORD and not word.isascii() for word in words)
        return unspaced or (len(words) > 1 and shares_a_word)

    return 4 * sum(map(is_phrase, texts)) >= len(texts)


def _lettered_words(text: str) -> set[str]:
    return {
        word
        for word in set(words_of(text))
        if word.isalpha() or (word[0].isalpha() and not any(map(str.isdigit, word)))
    }
