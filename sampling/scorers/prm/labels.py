"""Which of a token classifier's labels means that a step is right."""

from sampling.checkpoints import Checkpoint
from sampling.errors import SetupError

_RIGHT = {"+", "correct", "good", "positive", "pos", "right", "true", "valid", "yes"}
_WRONG = {"-", "incorrect", "bad", "negative", "neg", "wrong", "false", "invalid", "no", "error"}


def label_count(checkpoint: Checkpoint) -> int:
    count = checkpoint.config().get("num_labels")
    return len(_names(checkpoint)) or (count if isinstance(count, int) else 2)  # transformers' default


def right_label(checkpoint: Checkpoint, stated: int | None) -> int:
    """Return the label that the plan states, or else the one whose name says "right". A guess would invert a PRM."""
    location = checkpoint.location
    count = label_count(checkpoint)
    names = _names(checkpoint)
    if count < 2:
        raise SetupError(f"{location} has one output, whose softmax is always 1. Name a PRM with labels.")
    if stated is None:
        right = [label for label, name in names.items() if name.strip().casefold() in _RIGHT]
        if len(right) != 1:
            listed = ", ".join(f"{label} is {name[:30]!r}" for label, name in names.items()) or "it names none"
            raise SetupError(
                f"the labels of {location} do not say which means a right step ({listed}). Give that one as the "
                "scorer's `positive_label`; for a PRM that TRL trained it is 1"
            )
        return right[0]
    if not 0 <= stated < count:
        raise SetupError(f"{location} has no label {stated}. Set `positive_label` to 0 to {count - 1}.")
    if names.get(stated, "").strip().casefold() in _WRONG:
        raise SetupError(
            f"`positive_label` is {stated}, which {location} calls {names[stated]!r}, so the worst steps would score "
            "best. Give the label of a right step"
        )
    return stated


def _names(checkpoint: Checkpoint) -> dict[int, str]:
    names = checkpoint.config().get("id2label")
    if not isinstance(names, dict):
        return {}
    return {int(label): str(name) for label, name in names.items() if label.isdecimal()}
