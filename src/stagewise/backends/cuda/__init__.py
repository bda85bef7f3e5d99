"""The back end for an NVIDIA GPU. It gives the processor's model, bit for bit.

Rows stay on the device, and nodes on the host. Every device array is flat, and a docstring's
`(a, b)` tells how it is indexed: `array[a * n_b + b]`.
"""

import importlib.util

import numpy as np

if importlib.util.find_spec("numba_cuda") is None:
    raise ImportError(
        'A GPU needs numba-cuda. Install it with: pip install "numba-cuda[cu13]" '
        '(or pip install ".[cuda]" in a clone of Stagewise).'
    )
vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 looks it up, and NumPy 2.5 has none
