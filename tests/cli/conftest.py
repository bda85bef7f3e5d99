import distributed
import pytest

from stagewise.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """A command within this process. `train` saves to `m`, after a plain run unless told "auto"."""

    def run(line):
        words = line.split()
        if words[0] == "train":
            words[1:1] = ["--model", "m", "--n-estimators", "5"]
        app(words, standalone_mode=False)
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture(scope="module")
def scheduler():
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        yield cluster.scheduler_address
