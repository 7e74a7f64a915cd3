import pytest

from tests.knowledge.lives.wheels import OUTCOMES, make_study, wheels


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("lives"), wheels(14, seed=0))


@pytest.fixture(scope="session")
def model(study):
    return study.model()


@pytest.fixture
def life():
    """One new life, with nothing measured."""
    return wheels(1, seed=1).drop(columns=OUTCOMES)
