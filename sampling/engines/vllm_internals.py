"""All that we use of vLLM beyond its public interface, and the releases in which that has been checked."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from multiprocessing.process import BaseProcess
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

from sampling.errors import SetupError
from sampling.processes import Leash

OLDEST = (0, 32)
NEWEST = (0, 36)
_CHECKED = "{}.{} to {}.{}".format(*OLDEST, *NEWEST)
_REMEDY = 'Install one of those: pip install "vllm>={}.{},<{}.{}"'.format(*OLDEST, NEWEST[0], NEWEST[1] + 1)

_CLEANUP_OF_CORE = "vllm.v1.engine.core.cleanup_dist_env_and_memory"
_PROCESS_MAKERS = ("vllm.v1.engine.utils.get_mp_context", "vllm.v1.executor.multiproc_executor.get_mp_context")
PRIVATE_NAMES = (
    _CLEANUP_OF_CORE,
    *_PROCESS_MAKERS,
    "vllm.distributed.cleanup_dist_env_and_memory",
    "vllm.v1.engine.core_client.EngineCoreClient.shutdown",
    "vllm.v1.engine.exceptions.EngineDeadError",
    "vllm.v1.engine.exceptions.EngineGenerateError",
)


def check_release(version: str) -> None:
    """Warn of an unchecked release, and refuse one that lacks a name, which might be missed only hours later."""
    if not OLDEST <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= NEWEST:
        logging.getLogger(__name__).warning(
            f"warning: this is vLLM {version}, and only {_CHECKED} are checked. {_REMEDY}"
        )
    for name in PRIVATE_NAMES:
        try:
            resolve_name(name)
        except (AttributeError, ImportError) as error:
            raise unlike_checked_releases(version, f"has no {name} ({error})") from error


def unlike_checked_releases(version: str, difference: str) -> SetupError:
    return SetupError(f"vLLM {version} {difference}, unlike vLLM {_CHECKED}. {_REMEDY}")


def without_cleanup() -> AbstractContextManager[object]:
    """Keep a core in this process from destroying, as it shuts down, the process groups that other models use."""
    return patch(_CLEANUP_OF_CORE)


@contextmanager
def processes_on(leash: Leash) -> Iterator[list[BaseProcess]]:
    """Put the processes that vLLM starts inside the block on a leash, and list them.

    Its engine core does not watch its parent, so it would hold its GPUs for good after a SIGKILL.
    """
    started: list[BaseProcess] = []
    with ExitStack() as patches:
        for name in _PROCESS_MAKERS:
            original = resolve_name(name)
            patches.enter_context(patch(name, lambda original=original: _LeashedContext(original(), leash, started)))
        yield started


class _LeashedContext:
    """A context of `multiprocessing`, with whichever start method vLLM chose."""

    def __init__(self, context: Any, leash: Leash, started: list[BaseProcess]) -> None:
        self._context = context
        self._leash = leash
        self._started = started

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def Process(self, *, target: Callable[..., object], **options: object) -> BaseProcess:
        self._started.append(self._context.Process(target=self._leash.holding(target), **options))
        return self._started[-1]
