import pytest

from tests.shop import make_study


@pytest.fixture
def study(tmp_path):
    return make_study(tmp_path)


@pytest.fixture
def rule_file(study):
    return study.folder / "rules" / "burn.rules"
