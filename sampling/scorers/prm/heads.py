"""Where a model keeps its verdict on a step, and how to read that from vLLM's answers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sampling.engines.protocol import Request, SamplingParams, Tokens, vllm_settings
from sampling.errors import EngineError
from sampling.scorers.prm.protocol import Query

_ROUNDING = 0.02  # of probabilities in 16 bits
_PROMPT_TOKENS_AT_ONCE = 1 << 23


@dataclass(frozen=True, slots=True)
class ClassifierHead:
    """A softmax over labels at each token. vLLM's pooling gives a row per `marker`, or per token if there is none.

    A head with one output gives its sigmoid.
    """

    positive_label: int
    labels: int
    marker: int | None = None

    def scores(self, query: Query, rows: Sequence[Sequence[float]]) -> list[float]:
        pooled = [position for position, token in enumerate(query.tokens) if self.marker in (None, token)]
        if len(rows) != len(pooled):
            remedy = (
                "It must run the model with `--runner pooling` and no `--pooler-config`."
                if self.marker is None
                else f"""It must run the model with `--pooler-config '{{"step_tag_id": {self.marker}}}'`."""
            )
            raise EngineError(f"vLLM gave {len(rows)} rows of scores where {len(pooled)} were due. {remedy}")
        row_at = dict(zip(pooled, rows, strict=True))
        chosen = [row_at[position] for position in query.positions]
        if not all(len(row) == self.labels and abs(sum(row) - 1) < _ROUNDING for row in chosen):
            raise EngineError(
                f"vLLM's scores are not a softmax over {self.labels} labels. Check that it runs this PRM, "
                "try `dtype: bfloat16` or `float32`, or use the transformers engine."
            )
        return [float(row[self.positive_label]) for row in chosen]


@dataclass(frozen=True, slots=True)
class VocabularyHead:
    """A softmax over two of a language model's logits.

    vLLM's pooling drops the LM head, so each step is asked for as a one-token completion of the text up to its tag.
    """

    good: int
    bad: int

    def groups(self, queries: Sequence[Query]) -> Iterator[list[Query]]:
        """Group queries so that their prompts fit in memory. Those of a long chain are a hundred times its length."""
        group: list[Query] = []
        size = 0
        for query in queries:
            group.append(query)
            size += sum(query.positions) + len(query.positions)
            if size >= _PROMPT_TOKENS_AT_ONCE:
                yield group
                group = []
                size = 0
        if group:
            yield group

    def prompts(self, queries: Sequence[Query]) -> list[Tokens]:
        return [query.tokens[: position + 1] for query in queries for position in query.positions]

    def settings(self) -> dict[str, object]:
        """Ask for neutral sampling, so that the two labels keep their ratio in any kind of logprobs vLLM reports."""
        neutral = vllm_settings(Request((), seed=0, max_tokens=1, params=SamplingParams()))
        return neutral | {"logprobs": 2, "logprob_token_ids": [self.good, self.bad]}

    def scores(self, queries: Sequence[Query], logprobs: Sequence[Mapping[int, float]]) -> list[list[float]]:
        """Turn logprobs, one entry for each of `prompts(queries)`, into each query's scores."""
        if len(logprobs) != sum(len(query.positions) for query in queries):
            raise EngineError("vLLM lost a request")
        if not all(self.good in one and self.bad in one for one in logprobs):
            raise EngineError(
                "vLLM did not return the logprobs of the PRM's two labels. "
                "Use a vLLM that knows `logprob_token_ids`, or the transformers engine."
            )
        scores = (_sigmoid(one[self.good] - one[self.bad]) for one in logprobs)
        return [[next(scores) for _ in query.positions] for query in queries]


Head = ClassifierHead | VocabularyHead


def _sigmoid(logit: float) -> float:
    odds = math.exp(-abs(logit))
    return (1 if logit >= 0 else odds) / (1 + odds)
