"""The compile cache, tried in new processes on a copy of the runtime with a tiny kernel."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stagewise

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")

CALLEE = """
from stagewise.runtime.jit import helper

@helper
def version():
    return {}
"""
KERNELS = """
from stagewise.callee import version
from stagewise.runtime.jit import kernel
from stagewise.runtime.tasks import Task

@kernel
def add_version(number):
    return number + version()

@Task
def mark(index, worker, marks):
    marks[index] = 1
"""
SCRIPT = """
import json
from stagewise.kernels import add_version
{before}
value = add_version({number})
print(json.dumps([value, "loaded" if add_version.stats.cache_hits else "compiled"]))
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
PAST_THE_END = """
import numpy as np
from stagewise.kernels import mark
from stagewise.runtime.team import Team
try:
    with Team(2) as team:
        team.run(mark, 9, np.zeros(9)[:8])
    print('"unchecked"')
except IndexError:
    print('"checked"')
"""


def obey_permissions():
    """Make the superuser's next program respect read-only folders, as anybody else's does."""
    if os.geteuid() == 0 and sys.platform == "linux":
        pr_capbset_drop, cap_dac_override = 24, 1
        ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


class Installation:
    """A package of the runtime, a kernel and its callee, used by somebody with no home folder."""

    def __init__(self, root):
        self.root, self.package = root, root / "stagewise"
        runtime = Path(stagewise.__file__).parent / "runtime"
        shutil.copytree(runtime, self.package / "runtime", ignore=shutil.ignore_patterns("__py*"))
        (self.package / "__init__.py").touch()
        (self.package / "kernels.py").write_text(KERNELS)
        self.install(1)

    def install(self, version):
        (self.package / "callee.py").write_text(CALLEE.format(version))

    def start(self, script, **variables):
        return subprocess.Popen(
            [sys.executable, "-B", "-c", script],
            cwd=self.root,
            env={"HOME": os.devnull, **variables},
            stdout=subprocess.PIPE,
            preexec_fn=obey_permissions,
        )

    def run(self, before="", number=0, **variables):
        return outcome(self.start(SCRIPT.format(before=before, number=number), **variables))

    def entries(self):
        return sorted(path for path in self.root.rglob("*add_version*"))

    def make_read_only(self):
        for path in [self.root, *self.root.rglob("*")]:
            path.chmod(0o555)
        if not outcome(self.start("import os; print(int(not os.access('.', os.W_OK)))")):
            pytest.skip("this user can write anywhere")


def outcome(process):
    return json.loads(process.communicate()[0])


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path / "site")


def test_an_edit_to_a_callee_replaces_the_entry(installed):
    assert installed.run() == [1, "compiled"]
    installed.install(2)
    assert [installed.run(), installed.run()] == [[2, "compiled"], [2, "loaded"]]
    assert len(installed.entries()) == 1


def test_an_upgrade_on_a_full_disk(installed):
    installed.run()
    entries = installed.entries()
    installed.install(2)
    assert installed.run(FULL_DISK) == [2, "compiled"]
    assert installed.entries() == entries
    assert installed.run() == [2, "compiled"]


def test_an_upgrade_under_a_running_process(installed):
    upgrade = f"open('stagewise/callee.py', 'w').write({CALLEE.format(2)!r})"
    assert installed.run(upgrade) == [1, "compiled"]
    assert not installed.entries()
    assert installed.run() == [2, "compiled"]


def test_an_upgrade_of_the_compiler(installed):
    installed.run()
    script = "import llvmlite, numba; llvmlite.__version__ += '.1'" + SCRIPT
    assert outcome(installed.start(script.format(before="", number=0))) == [1, "compiled"]


def flip_a_bit_of_machine_code(entry):
    at = max(entry.find(b"\x7fELF"), 0) + 80
    return entry[:at] + bytes([entry[at] ^ 1]) + entry[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda entry: entry[: len(entry) // 2], flip_a_bit_of_machine_code],
    ids=["empty", "truncated", "corrupt"],
)
def test_a_damaged_entry_is_healed(installed, damage):
    installed.run()
    (entry,) = installed.entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [installed.run(), installed.run()] == [[1, "compiled"], [1, "loaded"]]


@pytest.mark.parametrize("variable", ["NUMBA_CACHE_DIR", "UNUSED"])
def test_a_read_only_cache_is_used(installed, variable):
    variables = {variable: str(installed.root / "cache")}
    installed.run(**variables)
    installed.make_read_only()
    assert installed.run(**variables) == [1, "loaded"]


def test_a_writable_folder_completes_a_read_only_cache(installed, tmp_path):
    installed.run()
    installed.make_read_only()
    own = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert installed.run(**own) == [1, "loaded"]
    assert installed.run(number=0.5, **own) == [1.5, "compiled"]
    assert installed.run(number=0.5, **own) == [1.5, "loaded"]


def test_a_chosen_folder_is_filled_though_the_usual_one_is_warm(installed):
    installed.run()
    installed.run(NUMBA_CACHE_DIR=str(installed.root / "cache"))
    assert len(installed.entries()) == 2


def test_nowhere_to_write(installed):
    (installed.package / "__pycache__").touch()  # a file in the way stops even the superuser
    assert installed.run() == [1, "compiled"]
    assert not installed.entries()


def test_cold_processes_share_the_cache(installed):
    for expected in ({"compiled", "loaded"}, {"loaded"}):
        numbers = [0, 0.5, 0]
        processes = [installed.start(SCRIPT.format(before="", number=each)) for each in numbers]
        values, sources = zip(*map(outcome, processes), strict=True)
        assert values == (1, 1.5, 1)
        assert set(sources) <= expected
    assert len(installed.entries()) == 2


@pytest.mark.parametrize("variable", ["STAGEWISE_CHECKED", "NUMBA_BOUNDSCHECK"])
def test_checked_and_unchecked_code_are_kept_apart(installed, variable):
    runs = [outcome(installed.start(PAST_THE_END, **{variable: on})) for on in "0101"]
    assert runs == ["unchecked", "checked"] * 2
