"""Each assumption that `numba_internals` makes of Numba, and that no other file makes one.

Three have files of their own: `test_cache` for the folders and the entries, `test_tasks` for the
calling convention, and `test_checking` for the lines that errors name.
"""

import ast
import gc
import os
import re
from pathlib import Path

import llvmlite.binding
import numba
import numpy as np
import pytest
from numba.core import caching

import stagewise
from stagewise.runtime import numba_internals
from stagewise.runtime.cache import KernelCache
from stagewise.runtime.jit import helper, intrinsic, kernel
from stagewise.runtime.llvm import INT64
from stagewise.runtime.tasks import Task
from stagewise.runtime.views import with_padding

PACKAGE = Path(stagewise.__file__).parent
PUBLIC = {"cuda", "config", "extending", "njit", "NumbaWarning", "typeof", "types", "__version__"}
# Private, though no underscore says so: parts of dispatchers and of contexts.
INTERNALS = {"call_conv", "codegen", "fndesc", "library", "make_array", "overloads", "targetctx"}
INTERNALS |= {"_nrt", "compile_internal", "no_cfunc_wrapper", "no_cpython_wrapper"}


def private_uses(source):
    nodes = list(ast.walk(ast.parse(source)))
    dotted = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)]
    for node in nodes:
        if isinstance(node, ast.Import):
            dotted += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            dotted += [f"{node.module}.{alias.name}" for alias in node.names]
    of_numba = {name for name in dotted if name.startswith("numba.")}
    words = {getattr(node, key, None) for node in nodes for key in ("attr", "arg", "value")}
    found = {name for name in of_numba if name.split(".")[1] not in PUBLIC} | words & INTERNALS
    if of_numba or "numba" in dotted:
        attributes = (node for node in nodes if isinstance(node, ast.Attribute))
        hidden = {ast.unparse(node) for node in attributes if re.match("_[a-z]", node.attr)}
        found |= {name for name in hidden if not re.fullmatch(r"self\.\w+", name)}
    return found


def test_one_file_holds_all_that_is_private():
    uses = {path: private_uses(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    own = uses.pop(Path(numba_internals.__file__))
    assert own >= {"numba.core.caching", "dispatcher._cache", "call_conv", "_nrt"}
    assert {path: found for path, found in uses.items() if found} == {}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty folder that takes the place of the usual ones."""
    monkeypatch.setattr(KernelCache, "_folders", lambda _: [str(tmp_path)])
    return tmp_path


def double(number):
    return 2 * number


def test_a_dispatcher_saves_to_our_cache_and_loads_from_it(cache):
    first, second = kernel(double), kernel(double)
    assert (first(2), second(3)) == (4, 6)
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)
    assert len(list(cache.iterdir())) == 1


def test_numbas_own_cache_stays_off(monkeypatch):
    """So a release that ignored ours would compile again, and never load stale code."""
    monkeypatch.setattr(numba_internals, "use_cache", lambda *_: None)
    assert type(kernel(double)._cache) is caching.NullCache


def test_an_entry_answers_only_to_its_stamp(tmp_path):
    old, new = (numba_internals.CacheEntry(str(tmp_path), "name", stamp) for stamp in "12")
    old.write("code")
    assert (old.read(), new.read()) == ("code", None)


def test_code_that_holds_an_address_is_not_saved(cache):
    too_large_to_embed = np.ones(10**6)
    with pytest.warns(numba.NumbaWarning, match="holds an address"):
        assert kernel(lambda at: too_large_to_embed[at])(5) == 1
    assert not any(cache.iterdir())


@pytest.mark.usefixtures("cache")
def test_a_helper_is_inlined_and_has_no_machine_code():
    inlined = helper(double)
    caller = kernel(lambda number: inlined(number) + 1)
    assert (caller(2), inlined.py_func(2)) == (5, 4)
    (compiled,) = inlined.overloads.values()
    name = compiled.fndesc.llvm_func_name
    assert compiled.library.get_function(name).linkage.name == "available_externally"
    lines = caller.inspect_llvm(caller.signatures[0]).splitlines()
    assert [line for line in lines if " call " in line and name in line] == []


@pytest.mark.usefixtures("cache")
def test_compiled_code_cannot_allocate():
    with pytest.raises(Exception, match="NRT required"):
        kernel(lambda size: np.empty(size).size)(3)


@pytest.mark.usefixtures("cache")
def test_a_task_has_no_wrapper():
    task = Task(lambda index, worker: None)
    task.frame(())
    (code,) = task._dispatcher.inspect_llvm().values()
    assert "cpython" not in code
    assert "cfunc." not in code


def constant_from(question):
    """The answer to `question(context)` while a kernel is compiled."""

    @intrinsic
    def ask(_):
        return numba.types.int64(), lambda context, *_: INT64(int(question(context)))

    return kernel(lambda: ask())()


@pytest.mark.usefixtures("cache")
def test_garbage_is_not_collected_while_compiling():
    assert not constant_from(lambda context: gc.isenabled())
    assert gc.isenabled()


@pytest.mark.usefixtures("cache")
def test_the_processor_is_the_one_that_was_asked_for():
    portable = os.environ.get("NUMBA_CPU_NAME") == "generic"
    native = llvmlite.binding.get_host_cpu_features().get("avx2", False)
    assert constant_from(numba_internals.has_avx2) == (native and not portable)


@kernel
def look_at_padded(view):
    padded = with_padding(view[1:], 2)
    return padded[0], padded[-1], padded[1::2][1], len(padded)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_an_array_that_we_assemble_acts_as_any_other(dtype):
    assert look_at_padded(np.arange(12, dtype=dtype)[:9].reshape(3, 3)) == (3, 10, 6, 8)
