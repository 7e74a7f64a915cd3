"""The manual's commands and examples run as they stand, in the order in which a reader meets them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from knowledge.base.verdict import VERDICTS
from knowledge.policy import run as policy_run
from knowledge.settings import file as settings_file
from knowledge.settings.schema import Settings
from knowledge.settings.sections import LineSettings
from tui.cli import app

ROOT = Path(__file__).parents[1]
README, GUIDE, REFERENCE = ROOT / "README.md", ROOT / "docs" / "guide.md", ROOT / "docs" / "reference"
PAGES = [README, GUIDE, *sorted(set((ROOT / "docs").rglob("*.md")) - {GUIDE})]
NEVER_ENDING = {"tui", "watch"}


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", read(page), re.M | re.S)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return shutil.copytree(ROOT / "docs" / "examples", tmp_path_factory.mktemp("manual") / "desk")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_works(page, desk, run, monkeypatch, a_small_predictor):
    monkeypatch.chdir(desk)
    for language, block in blocks(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), {"__name__": "__main__"})
        elif language == "toml" and page == GUIDE:
            settings = desk / "line-4" / "study.toml"
            settings.write_text(f"{read(settings)}\n{block}", encoding="utf-8")
        elif language == "sh":
            for line in block.replace("\\\n", " ").splitlines():
                _, command, *words = shlex.split(line, comments=True)
                if command in NEVER_ENDING:
                    typer.main.get_command(app).commands[command].make_context(command, words)
                else:
                    run(command, *words)


def test_every_link_leads_to_its_file_and_heading():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", read(target).lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page.name, path, anchor)


def test_the_example_of_study_toml_is_valid():
    [(_, example)] = blocks(REFERENCE / "study-toml.md")
    assert settings_file.parse(example).corrections[0].label == "rough"


def test_the_reference_names_every_setting():
    words = set(re.findall(r"\w+", " ".join(map(read, REFERENCE.glob("*.md")))))
    keys = set()
    for schema in (Settings.model_json_schema(), LineSettings.model_json_schema()):
        for table in (schema, *schema["$defs"].values()):
            keys |= set(table.get("properties", ()))
    assert keys - words == {"drawings", "drawn_by"}  # Read from the file of tolerances, and never typed.


def test_the_manuals_table_of_verdicts_is_that_of_the_reasons():
    listed = re.findall(r"^\| `(ok|check|stop|error)` \| (.*) \|$", read(REFERENCE / "verdicts.md"), re.M)
    asked = [
        each
        for name, each in vars(policy_run).items()
        if name.endswith("_REASONS") and name != "MOST_REASONS"
    ]
    known = [(VERDICTS[level], reason.__doc__) for each in asked for reason, level in each.levels.items()]
    assert sorted(listed[:-1]) == sorted(known) and listed[-1][0] == "ok"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in read(README)] == []
