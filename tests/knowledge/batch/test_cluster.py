"""Against a real scheduler and two worker processes, which the tests start on loopback."""

import socket
import subprocess
import sys

import pandas as pd
import pytest

from knowledge.batch import diagnose_files
from tests.knowledge.batch.line import BURNT, GOOD, record, sheet

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The scheduler's address, and the workers."""
    scratch, workers = tmp_path_factory.mktemp("dask"), []
    private = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(0, **private, scheduler_kwargs={"dashboard": False}) as local:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            local.scheduler_address,
            "--nthreads=1",
        ]
        command += ["--host=127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        try:
            for _ in range(2):
                workers.append(subprocess.Popen([*command, f"--local-directory={scratch}"]))
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_writes_what_this_machine_does(run, dask, table_study, fresh):
    command = ("diagnose", table_study.folder, fresh, "--chunk-rows", 7)
    assert run(*command, "--scheduler", dask[0]).out == run(*command).out


def test_a_worker_killed_midway_changes_nothing(dask, line_study, tmp_path):
    address, workers = dask
    folder = record(tmp_path / "in", [GOOD, BURNT] * 15)
    (folder / "p20.csv").write_text("broken")
    model, settings = line_study.model(), sheet(tmp_path / "sheet.csv", [f"p{n}" for n in range(1, 31)])
    chunks = []
    for chunk in diagnose_files(model, [folder], settings=settings, scheduler=address):
        chunks.append(chunk.rows)
        if len(chunks) == 8:
            workers[0].kill()
    local = pd.concat(chunk.rows for chunk in diagnose_files(model, [folder], settings=settings))
    pd.testing.assert_frame_equal(pd.concat(chunks), local, rtol=0, atol=1e-9)
    assert workers[0].poll() is not None and set(local["verdict"]) == {"ok", "stop", "error"}


def test_an_address_without_a_scheduler_is_bad_input(run, table_study, fresh, monkeypatch):
    monkeypatch.setattr("knowledge.batch.cluster.PATIENCE", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        result = run("diagnose", table_study.folder, fresh, "--scheduler", address, status=2)
    assert "no Dask scheduler answers" in result.err


def test_another_version_of_dask_is_named(run, dask, table_study, fresh, monkeypatch):
    monkeypatch.setattr("knowledge.batch.cluster.version", lambda _: "2020.1.0")
    message = run("diagnose", table_study.folder, fresh, "--scheduler", dask[0], status=2).err
    assert f"{dask[0]} has Dask {distributed.__version__}, and this machine has Dask 2020.1.0" in message
