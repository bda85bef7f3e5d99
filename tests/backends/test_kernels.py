"""Every kernel compiles for a real GPU, and fuses no arithmetic that the processor does not."""

import re
import types
from typing import NamedTuple
from unittest import mock

import golden
import numpy as np
import pytest
import stand_ins
from numba import cuda
from numba.cuda.cudadrv import nvvm
from samples import regression

from stagewise import GradientBoostingRegressor
from stagewise.backends.cuda import device, porting
from stagewise.objectives import REGISTRY, names_for

FITS = ("stumps", "binary", "shared", "fine_bins", "huber", "default_pairs")


@pytest.fixture(scope="module")
def launched():
    """Each kernel, with the types of each kind of launch that these fits and predictions make."""
    X, y = regression(300)
    with stand_ins.emulated() as launches:
        for name in FITS:
            golden.fit(f"{name}/{golden.SMALL}", device="cuda")
        for loss in (name for name in names_for("regression") if REGISTRY[name].runs_on_gpu):
            model = GradientBoostingRegressor(loss=loss, n_estimators=1, device="cuda")
            model.fit(X, np.abs(y))
        model.predict(stand_ins.OnGpu(X.astype(np.float32)))
        model.fit(stand_ins.OnGpu(X), np.abs(y))
    return launches


def numba_type(kind):
    if isinstance(kind, tuple):
        return cuda.types.BaseTuple.from_types([numba_type(each) for each in kind])
    if isinstance(kind, np.dtype):
        return getattr(cuda.types, kind.name)[::1]
    return {bool: cuda.types.boolean, int: cuda.types.int64, float: cuda.types.float64}[kind]


class Compiled(NamedTuple):
    name: str
    ptx: str
    unfused_ptx: str  # with the compiler told to fuse nothing, which Numba has no option for


def compile_for_hopper(function, kind):
    compile_ir, unfused = nvvm.compile_ir, []

    def compile_twice(code, **options):
        unfused.append(compile_ir(code, **options, fma=False).decode())
        return compile_ir(code, **options)

    hopper, kernel = types.SimpleNamespace(compute_capability=(9, 0)), porting.port(function, True)
    with (
        mock.patch("numba.cuda.dispatcher.get_current_device", return_value=hopper),
        mock.patch.object(nvvm, "compile_ir", compile_twice),
    ):
        ptx, _ = cuda.compile_ptx(kernel, tuple(map(numba_type, kind)), cc=(9, 0))
    return Compiled(function.__name__, ptx, *unfused)


@pytest.fixture(scope="module")
def compiled(launched):
    return [
        compile_for_hopper(function, kind) for function in launched for kind in launched[function]
    ]


def test_every_kernel_compiles(compiled):
    defined = {
        value.function.__name__
        for module in stand_ins.MODULES
        for value in vars(module).values()
        if isinstance(value, device.Kernel)
    }
    assert {each.name for each in compiled if ".target sm_90" in each.ptx} == defined | {"evaluate"}


def may_fuse(kernel):
    """Whether the compiler has fused a product with a sum, or leaves the assembler free to."""
    products = set(re.findall(r"mul\.f64\s+(%\w+),", kernel.ptx))
    terms = re.findall(r"(?:add|sub|neg)\.f64\s+%\w+, ([^;]*);", kernel.ptx)
    fused = kernel.ptx.count("fma.rn") != kernel.unfused_ptx.count("fma.rn")
    return fused or bool(products & set(", ".join(terms).split(", ")))


def test_no_kernel_fuses_what_the_processor_does_not(compiled):
    def careless(values):
        values[0] = values[1] * values[2] + values[3]

    assert may_fuse(compile_for_hopper(careless, (np.dtype(float),)))
    assert [each.name for each in compiled if may_fuse(each)] == []


def test_shared_memory_fits_any_gpu(compiled):
    declared = r"\.shared \.align \d+ \.b8 \w+\[(\d+)\]"
    assert max(sum(map(int, re.findall(declared, each.ptx))) for each in compiled) == 48 * 1024
