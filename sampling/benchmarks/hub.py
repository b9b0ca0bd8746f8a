"""Benchmarks on the Hugging Face hub, always at a commit."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import GatedRepoError, RevisionNotFoundError

from sampling.benchmarks.catalogue import HubDataset
from sampling.errors import SetupError

_SECONDS = 30


def dataset_commit(dataset: HubDataset, revision: str) -> str:
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    with _explained(dataset):
        return str(huggingface_hub.dataset_info(dataset.id, revision=revision, timeout=_SECONDS).sha)


def dataset_files(dataset: HubDataset, commit: str) -> list[Path]:
    with _explained(dataset):
        return [
            Path(huggingface_hub.hf_hub_download(dataset.id, name, repo_type="dataset", revision=commit))
            for name in dataset.files
        ]


def dataset_rows(dataset: HubDataset, commit: str) -> list[dict[str, Any]]:
    import datasets

    with _explained(dataset):
        return list(datasets.load_dataset(dataset.id, dataset.config, split=dataset.split, revision=commit))


@contextmanager
def _explained(dataset: HubDataset) -> Iterator[None]:
    try:
        yield
    except RevisionNotFoundError as error:
        raise SetupError(f"{dataset.id} has no such revision. Name a branch, tag or commit that it has.") from error
    except Exception as error:  # the hub's client, its HTTP library and `datasets` each have errors of their own
        if isinstance(error, GatedRepoError) or "gated" in str(error):
            raise SetupError(
                f"{dataset.id} is gated. Accept its terms on huggingface.co and run `hf auth login`."
            ) from error
        raise SetupError(
            f"cannot get {dataset.id} from huggingface.co ({type(error).__name__}). Check the network, or use a local "
            "copy: `path` in a plan, or the file itself as a checkup's --benchmark."
        ) from error
