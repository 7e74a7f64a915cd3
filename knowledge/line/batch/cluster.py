"""The same tasks on Dask distributed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING

from features.recordings import Job
from features.tables import ReadOptions
from knowledge.base.errors import InputError
from knowledge.diagnosis.model import Model
from knowledge.line.batch.pools import Pending, Pool
from knowledge.line.tasks import Task, run_task

if TYPE_CHECKING:
    from distributed import Client

PATIENCE = 10.0
"""Seconds to wait for the scheduler, and then for its first worker."""


@contextmanager
def cluster_pool(model: Model, options: ReadOptions, address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it: pip install "drsa-expert[cluster]"') from None
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"no Dask scheduler answers at {address}. Start one with `dask scheduler`, and give the address "
            "that it prints, such as tcp://10.0.0.5:8786."
        ) from None
    with client:
        try:
            yield _pool(client, address, model, options)
        except (KilledWorker, FutureCancelledError) as error:
            raise InputError(
                f"the cluster at {address} failed: {error} Mend it, and run this again."
            ) from None


def _pool(client: "Client", address: str, model: Model, options: ReadOptions) -> Pool:
    try:
        client.wait_for_workers(1, PATIENCE)
    except TimeoutError:
        raise InputError(f"{address} has no workers. Start some with `dask worker {address}`.") from None
    own = version("drsa-expert")
    for worker, theirs in client.run(version, "drsa-expert", on_error="return").items():
        if theirs != own:
            raise InputError(f"the worker {worker} lacks drsa-expert {own}. Install that same version there.")
    # As the result of a task, and not scattered, the model comes back after the loss of any worker.
    shared = client.submit(_keep, model, pure=False)
    threads, files_checked = sum(client.nthreads().values()), False

    def submit(task: Task) -> Pending:
        nonlocal files_checked
        if isinstance(task, Job) and not files_checked and task.files[0].exists():
            files_checked = True
            _require_shared(client, str(task.files[0]))
        return client.submit(run_task, shared, options, task, pure=False)

    return Pool(submit, 2 * threads + 1)


def _require_shared(client: "Client", path: str) -> None:
    for worker, sees in client.run(os.path.exists, path, on_error="ignore").items():
        if not sees:
            raise InputError(
                f"the worker {worker} can't see {path}. Mount the recordings under the same path on every machine."
            )


def _keep(model: Model) -> Model:
    return model
