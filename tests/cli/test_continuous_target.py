"""Options that ask for classes, beside a target that has none."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("option", ["--loss log_loss", "--task classification"])
def test_the_option_at_fault_is_named(tmp_path, option):
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{x},{x / 7}\n" for x in range(40)))
    line = f"-m stagewise train data.csv --target y --model m {option}"
    done = subprocess.run(
        [sys.executable, *line.split()], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert done.returncode
    assert f"{option} needs classes" in done.stderr
