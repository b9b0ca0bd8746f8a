"""The Python interface, which `harness` exports."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from harness.checkups.calibration import Calibration
from harness.checkups.measure import Request, measure
from harness.checkups.result import Checkup, summarise
from harness.checkups.saving import save
from harness.collect.progress import RunProgress
from harness.errors import HarnessError, UsageError
from harness.explore.profile import profile_frame
from harness.plan.options import RunOptions
from sampling.engines.server.patience import WAIT_SECONDS
from sampling.errors import EngineError, SetupError

__all__ = ["Checkup", "checkup", "profile"]


def checkup(
    model: str | os.PathLike[str],
    benchmark: str | os.PathLike[str],
    *,
    engine: str | None = None,
    server: str | None = None,
    problems: int = 30,
    seed: int = 0,
    revision: str = "main",
    prompt: str = "auto",
    system: str = "",
    temperature: float | None = None,
    top_p: float | None = None,
    max_tokens: int | None = None,
    tensor_parallel: int = 1,
    checker: str | None = None,
    columns: Mapping[str, str] | None = None,
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    calibration: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] = "checkups",
    concurrency: int = 64,
    wait: float = WAIT_SECONDS,
    timeout: float | None = None,
    unsafe_no_sandbox: bool = False,
) -> Checkup:
    """Measure whether guidance has room to help `model` on `benchmark`, as `harness checkup` does.

    The arguments are that command's options. Rollouts, the result and a figure are kept under `out`, and the same
    call resumes. Raises HarnessError.
    """
    if problems < 2:
        raise UsageError(f"problems: give at least 2, not {problems}.")
    if concurrency < 1:
        raise UsageError(f"concurrency: give at least 1, not {concurrency}.")
    if not wait >= 0:
        raise UsageError(f"wait: give 0 seconds or more, not {wait}.")
    if timeout is not None and not timeout > 0:
        raise UsageError(f"timeout: give more than 0 seconds, not {timeout}.")
    files = [path] if isinstance(path, str | os.PathLike) else path
    of_model = {"source": os.fspath(model), "revision": revision, "prompt": prompt, "system": system}
    of_benchmark = {"source": os.fspath(benchmark), "checker": checker, "columns": columns}
    request = Request(
        model=of_model | {"tensor_parallel": tensor_parallel},
        benchmark=_given({**of_benchmark, "path": [os.fspath(file) for file in files]}),
        sampling=_given({"temperature": temperature, "top_p": top_p, "max_tokens": max_tokens}),
        problems=problems,
        seed=seed,
        calibration=None if calibration is None else Calibration.read(Path(calibration)),
    )
    options = RunOptions(
        engine=engine,
        servers=[server] if server else [],
        concurrency=concurrency,
        wait=wait,
        timeout=timeout,
        unsafe_no_sandbox=unsafe_no_sandbox,
    )
    try:
        with closing(RunProgress()) as progress:
            measured = measure(request, Path(out), options, progress)
    except SetupError as error:
        raise UsageError(str(error)) from error
    except EngineError as error:
        raise HarnessError(str(error)) from error
    size = min(problems, measured.available)
    figure = Path(out, f"{measured.lock.name}--{size}-problems.png")
    return save(summarise(measured, str(figure), request.calibration))


def profile(rollouts: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """V(d) with 95% intervals, one row per model, dataset and depth, as `harness profile` gives it.

    `rollouts` has one row per continuation: `problem`, `depth`, `root`, `correct`, and optionally `model` and
    `dataset`. Raises HarnessError, naming the row, for a missing column or an empty grade.
    """
    return pd.DataFrame([row.model_dump(exclude_unset=True) for row in profile_frame(rollouts, seed)])


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
