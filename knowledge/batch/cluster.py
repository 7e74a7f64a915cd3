"""A pool of workers on a Dask cluster. It needs the extra `cluster`."""

import asyncio
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from knowledge.base.errors import InputError
from knowledge.batch.runner import Pool, Reader

try:
    from distributed import Client, KilledWorker, Security, rpc
    from distributed.client import FutureCancelledError
    from distributed.versions import VersionMismatchWarning
except ImportError:
    raise InputError('--scheduler needs Dask. Install it: pip install "drsa-expert[cluster]"') from None

PATIENCE = 10.0
"""Seconds to wait for the scheduler, and then for its first worker."""


@contextmanager
def cluster_pool(reader: Reader, address: str, recordings: list[Path]) -> Iterator[Pool]:
    """The workers of the scheduler at `address`. A cluster that can't do the work is an `InputError`."""
    _require_same_dask(address)
    # What is left to differ are other libraries, of which Dask would print a table.
    with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    with client:
        _require_workers(client, address, [str(path.resolve()) for path in recordings[:1] if path.exists()])
        # As the result of a task, and not scattered, the reader comes back after the loss of any worker.
        shared = client.submit(Reader, reader.model, reader.options, pure=False)
        ahead = 2 * sum(client.nthreads().values()) + 1
        try:
            yield Pool(lambda step, piece: client.submit(step, shared, piece, pure=False), ahead)
        except (KilledWorker, FutureCancelledError) as error:
            failure = f"the cluster at {address} failed: {error}"
            raise InputError(f"{failure} Mend it, and run this again.") from None


def _require_same_dask(address: str) -> None:
    """Ask by a bare call, since a client of another version can fail as it connects, with any error."""

    async def versions() -> dict[str, dict[str, dict[str, str]]]:
        security = Security().get_connection_args("client")
        async with rpc(address, connection_args=security, timeout=PATIENCE) as scheduler:
            own = await scheduler.versions()
            workers = await scheduler.broadcast(msg={"op": "versions"}, on_error="ignore")
        return {f"the scheduler at {address}": own} | {f"the worker {at}": v for at, v in workers.items()}

    try:
        # A thread of its own, because the caller's may run an event loop already, as in a notebook.
        with ThreadPoolExecutor(1) as thread:
            machines = thread.submit(asyncio.run, asyncio.wait_for(versions(), 3 * PATIENCE)).result()
    except (OSError, ValueError):
        raise InputError(
            f"no Dask scheduler answers at {address}. Start one with `dask scheduler`, and give the address "
            "that it prints, such as tcp://10.0.0.5:8786."
        ) from None
    own = version("distributed")
    for machine, found in machines.items():
        if (theirs := found["packages"]["distributed"]) != own:
            raise InputError(
                f"{machine} has Dask {theirs}, and this machine has Dask {own}. Install one version "
                f'everywhere, as with: pip install "dask[distributed]=={theirs}"'
            )


def _require_workers(client: Client, address: str, paths: list[str]) -> None:
    """There must be some, and each must have this program and see the `paths`."""
    try:
        client.wait_for_workers(1, PATIENCE)
    except TimeoutError:
        raise InputError(f"{address} has no workers. Start some with `dask worker {address}`.") from None
    _require_same_dask(address)  # again, for workers that have only just come
    own = version("drsa-expert")
    for worker, theirs in client.run(version, "drsa-expert", on_error="return").items():
        if theirs != own:
            raise InputError(f"the worker {worker} lacks drsa-expert {own}. Install that same version there.")
    for path in paths:
        for worker, sees in client.run(os.path.exists, path, on_error="ignore").items():
            if not sees:
                advice = "Mount the recordings under the same path on every machine."
                raise InputError(f"the worker {worker} can't see {path}. {advice}")
