"""What a checkpoint's weights are called and how many there are, without loading them."""

import json
import math
from contextlib import suppress
from pathlib import Path

from sampling.checkpoints import Checkpoint, HubUnreachableError, hub_answers
from sampling.errors import SetupError

_SINGLE_FILE = "model.safetensors"
_INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")
_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit


def parameter_count(checkpoint: Checkpoint) -> int | None:
    """How many numbers the checkpoint stores, or None if nothing at hand says."""
    return _from_headers(checkpoint) or _from_index(checkpoint) or _from_hub(checkpoint)


def weight_names(checkpoint: Checkpoint) -> set[str] | None:
    """Return the names of the weights, or None if neither an index nor a safetensors file is at hand."""
    names = _weight_map(checkpoint) or _sizes(checkpoint, _SINGLE_FILE)
    return set(names) if names else None


def _from_headers(checkpoint: Checkpoint) -> int | None:
    files = set(_weight_map(checkpoint).values()) or {_SINGLE_FILE}
    shards = [_sizes(checkpoint, name) for name in sorted(files)]
    return sum(sum(shard.values()) for shard in shards if shard) if all(shards) else None


def _from_index(checkpoint: Checkpoint) -> int | None:
    metadata = _index(checkpoint).get("metadata")
    if not isinstance(metadata, dict):
        return None
    count = metadata.get("total_parameters")
    if isinstance(count, int):
        return count
    config = checkpoint.config()
    width = _BYTES.get(str(config.get("dtype") or config.get("torch_dtype")))
    size = metadata.get("total_size")
    if width and isinstance(size, int) and "quantization_config" not in config:
        return size // width
    return None


def _from_hub(checkpoint: Checkpoint) -> int | None:
    from huggingface_hub import get_safetensors_metadata

    if checkpoint.commit is None or not hub_answers():
        return None
    try:
        metadata = get_safetensors_metadata(checkpoint.location, revision=checkpoint.commit, timeout=10)
    except Exception:  # the hub's errors and those of its HTTP client share no base class
        return None
    return sum(metadata.parameter_count.values())


def _index(checkpoint: Checkpoint) -> dict[str, object]:
    for name in _INDEXES:
        with suppress(HubUnreachableError):  # the size and the names of the weights may be unknown
            if index := checkpoint.config(name):
                return index
    return {}


def _weight_map(checkpoint: Checkpoint) -> dict[str, str]:
    files = _index(checkpoint).get("weight_map")
    return files if isinstance(files, dict) else {}


def _sizes(checkpoint: Checkpoint, name: str) -> dict[str, int] | None:
    """The number of elements of each tensor in a safetensors file, if that file is on this machine."""
    from huggingface_hub import try_to_load_from_cache

    found: object = Path(checkpoint.location, name)
    if checkpoint.commit is not None:
        found = try_to_load_from_cache(checkpoint.location, name, revision=checkpoint.commit)
    if not (name.endswith(".safetensors") and isinstance(found, str | Path) and Path(found).is_file()):
        return None
    with Path(found).open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            header = json.loads(file.read(min(length, _MAX_HEADER_BYTES)))
            return {key: math.prod(tensor["shape"]) for key, tensor in header.items() if key != "__metadata__"}
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise SetupError(f"{name} of {checkpoint.location} is damaged. Get the model again.") from error
