import gc
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pytest
import typer
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # As a command does in a process of its own.


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no core is left waiting for one at the end."""
    items.sort(key=lambda item: (item.path.name != "test_real_data.py", "tests/features" in item.nodeid))


def pytest_collection_finish():
    gc.freeze()  # The libraries are loaded by now, and hold no garbage.


@pytest.fixture(scope="session", autouse=True)
def building_the_commands_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("typer.main.get_command", cache(typer.main.get_command))
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs other people's data in ../shared, which is not part of the project")
    return folder


@pytest.fixture(scope="module")
def a_small_predictor():
    """For tests that are not about its accuracy, and would spend most of their time on the usual one."""
    from predictor import BaggedGAELM

    small = partial(BaggedGAELM, n_learners=5, n_neurons=12, n_trees=1, population=4, generations=2, n_jobs=1)
    small.published, small.small = BaggedGAELM.published, BaggedGAELM.small
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("predictor.BaggedGAELM", small)
        yield


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Run a command as the user would, and insist on its exit status (None accepts any)."""
    from tui.cli import main

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        result = Result(ended.value.code or 0, *capsys.readouterr())
        assert status in (None, result.status), result
        return result

    return run
