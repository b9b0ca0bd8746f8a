"""Training every model that a folder still lacks. Each has a seed of its own, so order and workers change nothing."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
import transformers

from examples.miniature.policies import FAMILIES, TEACHER, distil, pretrain, reinforce
from examples.miniature.prms import PRMS, train_prms
from sampling.seeds import derive_seed


def train(folder: Path, seed: int, workers: int) -> None:
    with ProcessPoolExecutor(workers, get_context("spawn"), _set_up_worker) as pool:
        prms = pool.submit(_prms, folder, seed)
        pool.submit(_teacher, folder, seed).result()
        for job in [*(pool.submit(_family, folder, seed, name) for name in reversed(FAMILIES)), prms]:
            job.result()


def _set_up_worker() -> None:
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()


def _prms(folder: Path, seed: int) -> None:
    if not all((folder / name).is_dir() for name in PRMS):
        train_prms(folder, derive_seed(seed, "prms"))


def _teacher(folder: Path, seed: int) -> None:
    if not (folder / "teacher").is_dir():
        pretrain(folder / "teacher", derive_seed(seed, "teacher"), TEACHER)


def _family(folder: Path, seed: int, name: str) -> None:
    family = FAMILIES[name]
    base = folder / name
    sft = folder / f"{name}-sft"
    rl = folder / f"{name}-rl"
    if not base.is_dir():
        pretrain(base, derive_seed(seed, base.name), family)
    if not sft.is_dir():
        distil(sft, derive_seed(seed, sft.name), family, base, folder / "teacher")
    if not rl.is_dir():
        reinforce(rl, derive_seed(seed, rl.name), family, sft)
