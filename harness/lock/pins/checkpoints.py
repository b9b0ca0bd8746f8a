"""Pinning the checkpoint of a policy or a PRM, and finding that same one again."""

from pathlib import Path

from harness.errors import IntegrityError
from harness.lock.lock import CheckpointPin
from harness.plan.guidance import Scorer
from harness.plan.subjects import Model
from sampling.checkpoints import Checkpoint, folder_digest, hub_commit
from sampling.weights import parameter_count

SIMULATED_BILLIONS = 7.0


def pin_checkpoint(root: Path, spec: Model | Scorer) -> tuple[Checkpoint, CheckpointPin]:
    folder = _folder(root, spec.source)
    if folder.is_dir():
        checkpoint = Checkpoint(str(folder))
        digest = folder_digest(folder)
    else:
        checkpoint = Checkpoint(spec.source, hub_commit(spec.source, spec.revision))
        digest = None
    billions = spec.billions
    if billions is None:
        parameters = parameter_count(checkpoint)
        billions = parameters / 1e9 if parameters else None
    pinned = CheckpointPin(commit=checkpoint.commit, sha256=digest, context=checkpoint.context(), billions=billions)
    return checkpoint, pinned


def located(root: Path, source: str, pinned: CheckpointPin) -> Checkpoint:
    """Find a checkpoint that has just been pinned, without hashing its files again."""
    return Checkpoint(source, pinned.commit) if pinned.commit else Checkpoint(str(_folder(root, source)))


def pinned_checkpoint(root: Path, source: str, pinned: CheckpointPin) -> Checkpoint:
    """Find a pinned checkpoint again, and refuse a folder whose files have changed.

    `source` comes from the plan's file, since a lock holds no absolute path.
    """
    if pinned.commit:
        return Checkpoint(source, pinned.commit)
    folder = _folder(root, source)
    found = folder_digest(folder)
    if found != pinned.sha256:
        raise IntegrityError(
            f"the files in {folder} have changed since the lock (locked {pinned.sha256}, now {found}).\n"
            "Nothing was sampled. Restore them."
        )
    return Checkpoint(str(folder))


def _folder(root: Path, source: str) -> Path:
    return (root / Path(source).expanduser()).resolve()
