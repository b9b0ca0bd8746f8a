"""Opening a PRM. Nothing heavy is imported until one is opened."""

from math import log
from typing import TYPE_CHECKING, get_args

from sampling.checkpoints import Checkpoint
from sampling.engines.catalogue import installed_engine
from sampling.engines.server.patience import Patience
from sampling.errors import EngineError, SetupError
from sampling.scorers.prm.architecture import check_architecture, is_causal
from sampling.scorers.prm.heads import ClassifierHead, Head, VocabularyHead
from sampling.scorers.prm.labels import label_count, right_label
from sampling.scorers.prm.protocol import Backend, EngineName, FormatName, Overflow
from sampling.scorers.prm.published import TRAITS, tokenizer_source
from sampling.scorers.prm.spacing import as_lines, with_line_breaks
from sampling.scorers.protocol import Prm, Solution
from sampling.snapshots import on_disk

if TYPE_CHECKING:
    from sampling.engines.server.listing import ServedModel
    from sampling.scorers.prm.formats import Format

_TRIAL = Solution("1+1?", ("1+1=2", "2"))
_PRECISION_TRIALS = 6
_SPACINGS = {"deepseek_vm": with_line_breaks, "skywork": as_lines}


def open_prm(
    checkpoint: Checkpoint,
    *,
    format: FormatName,
    engine: EngineName,
    dtype: str,
    context: int,
    overflow: Overflow,
    separator: str = "\n",
    positive_label: int | None = None,
    served: "ServedModel | None" = None,
    patience: Patience | None = None,
    device: int | None = None,
    memory_share: float | None = None,
) -> Prm:
    """Load a PRM and score a tiny solution with it, so that one that cannot work fails before anything is sampled.

    `separator` and `positive_label` are for `token_classification`, `served` for `server`, `memory_share` for `vllm`.
    """
    _check_choice("format", format, get_args(FormatName))
    _check_choice("engine", engine, get_args(EngineName))
    _check_choice("overflow rule", overflow, get_args(Overflow))
    if device is not None and device < 0:
        raise SetupError(f"the PRM's device is {device}. CUDA devices are numbered from 0.")
    if memory_share is not None and not 0 < memory_share <= 1:
        raise SetupError(f"the PRM's memory share is {memory_share}. Give a fraction above 0 and at most 1.")
    require_runnable(format, engine)
    installed_engine(engine)
    from sampling.scorers.prm.passes import STRIPPED, Fitter
    from sampling.scorers.prm.scorer import CachingPrm

    check_architecture(checkpoint, format)
    writer, head = _format_and_head(checkpoint, format, separator, positive_label)
    spare = 1 if isinstance(head, VocabularyHead) else 0  # vLLM wants room for the token that it samples
    most = checkpoint.context()
    if most is not None:
        if context > most:
            raise SetupError(f"{checkpoint.location} reads {most} tokens, not {context}. Lower the PRM's context.")
        context = min(context, most - spare)  # on every engine, so that they overflow alike
    spacing = _SPACINGS.get(format, STRIPPED)
    fitter = Fitter(writer, context=context, overflow=overflow, causal=is_causal(checkpoint), spacing=spacing)
    if fitter.lay_out(_TRIAL).overflowed:
        raise SetupError(f"a context of {context} tokens is too short for any solution. Raise the PRM's context.")

    if engine == "server":
        backend = _connect(served, head, context + spare, patience or Patience())
    else:
        backend = _load(checkpoint, format, head, engine, dtype, context + spare, device, memory_share)
    try:
        trial = CachingPrm(fitter, backend)
        trial.score([_TRIAL])
        if served and isinstance(head, VocabularyHead):
            _require_fine_scores(trial, served.url)
    except BaseException as error:
        backend.close()
        if isinstance(error, EngineError):
            raise SetupError(f"the PRM {checkpoint.location} failed on a trial solution: {error}") from error
        raise
    backend.computed_tokens = 0
    return CachingPrm(fitter, backend)


def require_runnable(format: FormatName, engine: str) -> None:
    if engine != "transformers" and not TRAITS[format].on_vllm:
        raise SetupError(
            f"vLLM has no architecture for a PRM of the format `{format}`, in this process or as a server. "
            "Leave out --prm-engine, and it runs on transformers."
        )


def _require_fine_scores(prm: Prm, url: str) -> None:
    """Refuse a server that computes the language model's head in 16 bits, which ties many different solutions.

    The logits of a trained PRM are large, so in 16 bits each difference of two is a multiple of 1/128.
    """
    trials = [Solution("1+1?", (str(number),)) for number in range(_PRECISION_TRIALS)]
    scores = [score for result in prm.score(trials) for score in result.scores if 0 < score < 1]
    multiples = [128 * log(score / (1 - score)) for score in scores]
    if multiples and all(abs(each - round(each)) < 0.01 for each in multiples):
        raise SetupError(
            f"the server at {url} gives the PRM's scores in 16 bits, too coarse to rank solutions. "
            """Restart it with `--hf-overrides '{"head_dtype": "float32"}'`."""
        )


def _check_choice(what: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SetupError(f"{value!r} is no PRM {what}. Choose from {', '.join(choices)}.")


def _format_and_head(
    checkpoint: Checkpoint, name: FormatName, separator: str, positive: int | None
) -> tuple["Format", Head]:
    from sampling.scorers.prm import formats
    from sampling.scorers.prm.tokenizer import PrmTokenizer

    tokenizer = PrmTokenizer(tokenizer_source(checkpoint, name))
    if name == "qwen":
        qwen = formats.QwenFormat(tokenizer)
        return qwen, ClassifierHead(positive_label=1, labels=2, marker=qwen.marker)
    if name in ("math_shepherd", "rlhflow"):
        writer = formats.ShepherdFormat(tokenizer) if name == "math_shepherd" else formats.RlhflowFormat(tokenizer)
        return writer, VocabularyHead(good=writer.good, bad=writer.bad)
    if name == "deepseek_vm":
        labels = label_count(checkpoint)  # its authors' code trains three or one
        return formats.ValueFormat(tokenizer), ClassifierHead(positive_label=min(1, labels - 1), labels=labels)
    if name == "skywork":
        return formats.SkyworkFormat(tokenizer), ClassifierHead(positive_label=0, labels=1)
    head = ClassifierHead(positive_label=right_label(checkpoint, positive), labels=label_count(checkpoint))
    return formats.SeparatorFormat(tokenizer, separator), head


def _connect(served: "ServedModel | None", head: Head, context: int, patience: Patience) -> Backend:
    from sampling.scorers.prm.vllm_server import ServerBackend

    if served is None:
        raise SetupError("the PRM's engine is `server`, but no server was named for it.")
    if served.context is not None and served.context < context:
        raise SetupError(
            f"the server at {served.url} reads {served.context} tokens, too few for the PRM's context. "
            f"Restart it with `--max-model-len {context}`."
        )
    return ServerBackend(served, head, patience)


def _load(
    checkpoint: Checkpoint,
    format: FormatName,
    head: Head,
    engine: str,
    dtype: str,
    context: int,
    device: int | None,
    share: float | None,
) -> Backend:
    try:
        if engine == "vllm":
            from sampling.scorers.prm.vllm_local import VllmBackend

            return VllmBackend(checkpoint, head, dtype=dtype, context=context, device=device, memory_share=share)
        from sampling.scorers.prm.transformers_local import TransformersBackend

        return TransformersBackend(on_disk(checkpoint), format, head, dtype=dtype, device=device)
    except SetupError:
        raise
    except Exception as error:  # each library under an engine has errors of its own
        raise SetupError(
            f"{engine} cannot load the PRM {checkpoint.location}: {error}\n"
            "Check its files, format and dtype. If memory ran out, give the PRM its own device, "
            "or give it and the policy memory shares that sum to less than 1."
        ) from error
