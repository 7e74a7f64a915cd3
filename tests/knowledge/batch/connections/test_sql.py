from contextlib import closing

import pytest
import sqlalchemy as sa

from features.tables import table_path
from knowledge.batch.sql import SqlSink
from tests.knowledge.batch.connections.peers import Postgres, Sqlite, installed, wait_for

TABLE = '"cycles; drop"'


@pytest.fixture(scope="module", params=[Sqlite, pytest.param(Postgres, marks=installed)])
def server(request):
    with request.param() as server:
        yield server


@pytest.fixture
def database(server, monkeypatch):
    monkeypatch.setenv("DRSA_SQL_PASSWORD", Postgres.password)
    for thing in ("VIEW IF EXISTS latest", f"TABLE IF EXISTS {TABLE}", "TABLE IF EXISTS verdicts"):
        server.ask(f"DROP {thing}")
    server.ask(
        f'CREATE TABLE {TABLE} (n INTEGER PRIMARY KEY, cycle TEXT, "Fn" REAL, vib REAL, coolant TEXT, burn TEXT)'
    )
    server.ask(f'CREATE VIEW latest AS SELECT cycle, "Fn", vib, coolant FROM {TABLE}')
    return server


def insert(database, numbers, force=100):
    rows = [{"n": number, "cycle": f"c{number:04}", "force": force} for number in numbers]
    database.ask(f"INSERT INTO {TABLE} VALUES (:n, :cycle, :force, 0.2, 'oil', NULL)", rows)


def numbers(lines):
    return [int(line["cycle"][1:]) for line in lines]


@pytest.mark.parametrize("table", ["cycles; drop", "latest"])
def test_no_row_is_lost_however_late_it_comes_and_each_verdict_is_stored_once(database, watching, table):
    insert(database, range(10, 1300))
    with watching(database.url, database.url, table=table) as lines:
        insert(database, [1302], force=178)
        wait_for(lambda: len(lines) == 1291)
        insert(database, [1301, 5])
        wait_for(lambda: len(lines) == 1293)
        database.ask(f"UPDATE {TABLE} SET burn = 'none'")
    database.ask(f"DELETE FROM {TABLE} WHERE n = 500")
    insert(database, [1300, 1303])
    with watching(database.url, database.url, table=table) as later:
        wait_for(lambda: len(later) == 2)
    assert numbers(lines + later) == [*range(10, 1300), 1302, 1301, 5, 1303, 1300]
    assert [line.get("backlog", False) for line in lines[1289:1291]] == [True, False]
    stored = database.ask("SELECT cycle, verdict, diameter FROM verdicts")
    assert sorted(stored) == sorted(
        (line["cycle"], line["verdict"], line["diameter"]) for line in lines + later
    )


def test_a_table_that_is_emptied_is_followed_from_its_start(database, watching):
    with watching(database.url, table="cycles; drop") as lines:
        insert(database, [1, 2, 3])
        wait_for(lambda: len(lines) == 3)
        database.ask(f"DELETE FROM {TABLE}")
        insert(database, [1], force=178)
        assert wait_for(lambda: lines[3:])[0]["verdict"] == "stop"


def test_check_names_a_table_that_is_not_there_or_is_not_ours(run, study, database):
    out = run(
        "check",
        study.folder,
        "--source",
        f"{database.url}#cycle",
        "--publish",
        f"{database.url}#latest",
        status=1,
    ).out
    assert "has no table `cycle`" in out and "is no table of verdicts" in out
    assert "has no table" in run("watch", study.folder, database.url, "--table", "none", status=2).err


@installed
def test_a_row_that_commits_after_a_later_one_is_judged(watching, run, study, monkeypatch):
    with Postgres() as database:
        database.ask('CREATE TABLE cycles (n SERIAL PRIMARY KEY, "Fn" REAL, vib NUMERIC, coolant TEXT)')
        refusal = run("check", study.folder, "--source", database.url.replace("@", ":wr0ng@"), status=1).out
        assert "password" in refusal and "wr0ng" not in refusal
        monkeypatch.setenv("DRSA_SQL_PASSWORD", database.password)
        row = """INSERT INTO cycles ("Fn", vib, coolant) VALUES ({}, 0.2, 'oil')"""
        with watching(database.url) as lines:
            with database.engine.begin() as slow:
                slow.execute(sa.text(row.format(178)))
                database.ask(row.format(100))
                database.ask(row.format(100))
                wait_for(lambda: len(lines) == 2)
            wait_for(lambda: len(lines) == 3)
    assert [line["verdict"] for line in lines] == ["ok", "ok", "stop"]


def test_a_line_with_a_curve_or_instructions_is_stored_too(database):
    line = {"cycle": "a", "digest": "1", "verdict": "stop", "curve": {"worst": 3}, "instructions": ["Dress"]}
    with closing(SqlSink(table_path(database.url, "verdicts"))) as sink:
        sink.send([line])
    assert database.ask("SELECT cycle, verdict FROM verdicts") == [("a", "stop")]
