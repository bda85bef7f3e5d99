import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from stagewise.storage.compression import compress, decompress

KINDS = st.sampled_from(["<f8", "<f4", "<i8", "<u4", "i1", "?", "<U3", "<M8[s]"])


@given(arrays(KINDS, st.integers(1, 300)))
def test_every_bit_comes_back(array):
    n_distinct, data = compress(array)
    assert decompress(data, array.dtype, array.size, n_distinct).tobytes() == array.tobytes()


@pytest.mark.parametrize(("size", "cut"), [(10, None), (2000, None), (1000, 20)])
def test_the_wrong_size_is_refused(size, cut):
    _, data = compress(np.arange(1000.0))
    with pytest.raises(ValueError, match="size is invalid"):
        decompress(data[:cut], np.dtype(float), size, 0)
