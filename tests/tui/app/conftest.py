import shutil

import pytest
from textual._compositor import Compositor
from textual.css.parse import parse as css_parse

from knowledge import Study
from tests.shop import make_study

PARSED = {}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def painting_only_when_read(monkeypatch):
    """Nobody sees the frames in between. The driver has the screen laid out when the app is at rest."""
    monkeypatch.setattr("textual.screen.UPDATE_PERIOD", 3600)
    monkeypatch.setattr(Compositor, "render_update", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def mounting_only_what_is_shown(monkeypatch):
    """As for a user who is quicker than the app, which prepares the other views in its first seconds."""
    monkeypatch.setattr("tui.app.study_screen._PREPARE", 3600)


@pytest.fixture(autouse=True)
def parsing_each_style_sheet_once(monkeypatch):
    def parse(scope, css, place, variable_tokens, **options):
        key = css, place, *options.values(), *(token.value for token in variable_tokens["background"])
        if key not in PARSED:
            PARSED[key] = list(css_parse(scope, css, place, variable_tokens=variable_tokens, **options))
        return PARSED[key]

    monkeypatch.setattr("textual.css.stylesheet.parse", parse)


@pytest.fixture(autouse=True, scope="module")
def predicting_quickly(a_small_predictor):
    """These tests are about the screens."""


@pytest.fixture(scope="session")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    make_study(folder, preferences={"Fn": "cost"})
    return folder


@pytest.fixture
def study(learned, tmp_path):
    shutil.copytree(learned, tmp_path, dirs_exist_ok=True)
    return Study(tmp_path / "study")
