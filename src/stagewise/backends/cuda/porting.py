"""Compile plain Python functions for the GPU, those that the processor runs included.

A formula for vectors of rows serves a thread's one row as it stands. Only the few operations that
are written in LLVM's terms for the processor have a twin here.

The GPU's compiler would fuse a product with the sum that it enters, and so change the last bit.
Wherever floats could meet that way, they are multiplied by `multiply`, which is never fused.
"""

import ast
import functools
import inspect
import math
import textwrap
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import cuda
from numba.cuda import libdevice

from stagewise.runtime import elementary, scalars, vectors
from stagewise.runtime.summation import digits_of

THREADS = 512  # in a block; a power of two
_LAUNCH_BOUNDS = (THREADS, 2)  # leaves registers for two blocks on a multiprocessor

Function = TypeVar("Function", bound=Callable[..., Any])

int64: Any = np.int64  # narrower integers are widened before any arithmetic


class _DeviceFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function  # as a helper has it


def device_function(function: Function) -> Function:
    """A function that kernels and other device functions can call, and Python cannot."""
    return cast(Function, _DeviceFunction(function))


@device_function
def multiply(first: float, second: float) -> float:
    return libdevice.dmul_rn(float(first), float(second))


@device_function
def _divide(first: float, second: float) -> float:
    """A division by a power of two becomes a product, which a second one keeps from any sum."""
    return multiply(first / second, 1.0)


def _store(array: Any, index: int, value: float) -> None:
    array[index] = value


_TWINS: dict[Any, Callable[..., Any]] = {
    vectors.load: lambda array, index, width: array[index],
    vectors.store: _store,
    vectors.splat: lambda value, width: value,
    vectors.where: lambda mask, chosen, other: chosen if mask else other,
    vectors.magnitude: lambda x: abs(x),
    vectors.square_root: lambda x: math.sqrt(x),
    vectors.rounded: lambda x: libdevice.rint(x),
    vectors.fused_multiply_add: lambda x, y, z: libdevice.fma(x, y, z),
    vectors.as_bits: lambda x: np.float64(x).view(np.int64),
    vectors.from_bits: lambda bits: np.int64(bits).view(np.float64),
    scalars.nearest_integer: lambda x: round(x),
}


@functools.cache
def port(function: Callable[..., Any], is_kernel: bool = False) -> Any:
    """`function` for the GPU, along with all that it calls. It is compiled at its first launch."""
    if function.__module__ == elementary.__name__ or function is cast(Any, digits_of).py_func:
        function = unfused(function)
    known = function.__globals__
    used = {name: _ported(known[name]) for name in function.__code__.co_names if name in known}
    cells = tuple(
        types.CellType(_ported(cell.cell_contents)) for cell in function.__closure__ or ()
    )
    copy = types.FunctionType(function.__code__, known | used, function.__name__, None, cells)
    return (
        cuda.jit(copy, launch_bounds=_LAUNCH_BOUNDS) if is_kernel else cuda.jit(copy, device=True)
    )


def _ported(value: Any) -> Any:
    if callable(value) and value in _TWINS:
        return port(_TWINS[value])
    return port(value.py_func) if hasattr(value, "py_func") else value


@functools.cache
def unfused(function: Function) -> Function:
    """A function whose products are all of floats, with a call for each `*` and `/`."""
    tree = _Unfuse().visit(ast.parse(textwrap.dedent(inspect.getsource(function))))
    tree.body[0].decorator_list = []
    ast.increment_lineno(ast.fix_missing_locations(tree), function.__code__.co_firstlineno - 1)
    names = function.__globals__ | {"Mult": multiply, "Div": _divide}
    exec(compile(tree, function.__code__.co_filename, "exec"), names)
    return cast(Function, names[function.__name__])


class _Unfuse(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Mult | ast.Div):
            return node
        return ast.Call(ast.Name(type(node.op).__name__, ast.Load()), [node.left, node.right], [])
