"""A search as common scripts run it: one problem at a time, with every beam scored from its start in each round."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, count
from pathlib import Path

import torch
import transformers

from sampling.engines.protocol import Completion, Engine, Request
from sampling.jobs import Job, Scoring
from sampling.scorers.protocol import Solution, StepScores

_tickets = count(1 << 32)


class RescoringPrm:
    """A PRM that scores a round's beams as one padded batch, and remembers nothing."""

    def __init__(self, folder: Path, dtype: str) -> None:
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._model = transformers.AutoModelForTokenClassification.from_pretrained(folder, dtype=dtype)
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")
        self.computed_tokens = 0

    @torch.inference_mode()
    def score(self, solutions: Sequence[Solution]) -> list[StepScores]:
        inputs = [self._pieces(solution) for solution in solutions]
        rows = [torch.tensor([token for piece in pieces for token in piece]) for pieces in inputs]
        self.computed_tokens += sum(map(len, rows))
        batch = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)  # a causal model never sees the padding
        correct = self._model(batch.to(self._model.device), use_cache=False).logits.double().softmax(-1)[..., 1]
        ends = [list(accumulate(map(len, pieces)))[1:] for pieces in inputs]
        return [
            StepScores(tuple(row[end - 1].item() for end in own), own[-1], False)
            for row, own in zip(correct, ends, strict=True)
        ]

    def _pieces(self, solution: Solution) -> list[list[int]]:
        texts = [solution.question, "\n", *solution.steps]
        question, newline, *steps = self._tokenizer(texts, add_special_tokens=False).input_ids
        return [[self._tokenizer.bos_token_id, *question], *(step + newline for step in steps)]


def search_alone(job: Job[None], engine: Engine) -> None:
    """Run one search to its end. A round's beams are still generated in one batch, on the harness's own engine."""
    result: object = None
    with suppress(StopIteration):
        while True:
            need = job.send(result)
            result = need.prm.score(need.solutions) if isinstance(need, Scoring) else _generate(engine, need)


def _generate(engine: Engine, requests: Sequence[Request]) -> list[Completion]:
    tickets = [next(_tickets) for _ in requests]
    done = {}
    for ticket, request in zip(tickets, requests, strict=True):
        engine.submit(ticket, request)
    while len(done) < len(tickets):
        done.update(engine.collect())
    return [done[ticket] for ticket in tickets]
