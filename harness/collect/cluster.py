"""`harness run --ray`: connecting to a Ray cluster, or starting one on this machine, and collecting on it."""

import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from harness.collect.backends import backend_of
from harness.collect.collector import Inputs
from harness.collect.dispatch import Dispatcher
from harness.collect.notes import Failure
from harness.errors import HarnessError, UsageError
from harness.lock.lock import Lock
from harness.lock.units import Unit
from harness.plan.options import LOCAL_RAY, RunOptions
from harness.store.store import Store
from harness.text import note

_SECONDS_TO_CONNECT = 10
_OBJECT_STORE_BYTES = 100_000_000  # rollouts never pass through it


def collect_on_ray(store: Store, inputs: Inputs, units: Sequence[Unit], options: RunOptions) -> list[Failure]:
    """Collect those of `units` that are missing, and return the failures. With none missing, Ray is not started."""
    missing = list(store.make_room(units))
    if not missing:
        return []
    with _connected(options.ray or LOCAL_RAY) as ray:
        gpus = _gpus_by_model(ray, store.lock, options)
        return Dispatcher(ray, store, inputs, options, units=units, missing=missing, gpus_by_model=gpus).run()


def _gpus_by_model(ray: Any, lock: Lock, options: RunOptions) -> dict[str, int]:
    if ray.cluster_resources().get("GPU"):
        return {model.name: gpus_of_actor(model.tensor_parallel, options) for model in lock.plan.models}
    if backend_of(lock).runs_real_models and not options.servers:
        note("warning: Ray has no GPU, so this run loads a model for each CPU. If GPU nodes are due, start it later.")
    return {model.name: 0 for model in lock.plan.models}


def gpus_of_actor(tensor_parallel: int, options: RunOptions) -> int:
    """Count the GPUs that one actor needs. --prm-device counts among the actor's own GPUs."""
    policy = 0 if options.servers else tensor_parallel
    return policy if options.prm_device is None else max(policy, options.prm_device + 1)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Yield the `ray` module, connected to `address`, and disconnect afterwards."""
    if not find_spec("ray"):
        raise UsageError(
            '--ray needs ray, which this install lacks. In a clone of guidance-headroom, run: pip install ".[ray]"'
        )
    settings: dict[str, object] = {}
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == LOCAL_RAY:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # whatever its name, it keeps Ray on loopback
        os.environ.setdefault("RAY_enable_worker_prestart", "0")  # it would start one for every core
        settings = {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES}
    import ray

    on_sigterm = signal.getsignal(signal.SIGTERM)
    hook = sys.excepthook
    try:
        if address not in (LOCAL_RAY, "auto"):  # Ray itself would keep trying for a quarter of an hour
            head = urlsplit(f"//{address}")
            socket.create_connection((head.hostname, head.port or 0), _SECONDS_TO_CONNECT).close()
        # Ray puts the current folder on its workers' path, where a user's own sampling.py would hide ours.
        with chdir(Path(__file__).parents[2]), without_api_server():
            ray.init(address, logging_level=logging.ERROR, **settings)
    except SystemExit as error:  # from Ray's own handler of SIGTERM
        raise KeyboardInterrupt from error
    except Exception as error:  # Ray raises the bare class too
        if address == LOCAL_RAY:
            raise HarnessError(f"Ray did not start: {error}\nIts logs are under /tmp/ray.") from error
        raise UsageError(f"cannot reach Ray at {address}: {error}\nStart it, or give its head as HOST:PORT.") from error
    signal.signal(signal.SIGTERM, on_sigterm)
    sys.excepthook = hook
    try:
        yield ray
    finally:
        ray.shutdown()  # which ends this run's actors


def without_api_server() -> Any:
    """Keep Ray from starting its API server, for as long as the returned context lasts.

    Ray starts it even with no dashboard, and it queries cloud metadata services even with usage reporting off.
    """
    return patch("ray._private.node.Node.start_api_server", create=True)
