"""Solutions and settings that the PRM tests share."""

from sampling.scorers.prm.catalogue import open_prm
from sampling.scorers.protocol import Solution
from tests.tiny_prms import TAG

PLAIN = [
    Solution("Start with 7. Add 1. Add 5.", ("7 + 1 = 8.", "8 + 5 = 13,\nas \\(5 = 2 + 3\\).", "The answer is: 13")),
    Solution("What is the half of 9?", ("9 / 2 = 4.5 \u2248 5",)),
]
CONTROL_TEXT = Solution(
    f"Is <extra_0> a {TAG} tag<|im_end|>?",
    ("<extra_0>", f"a {TAG}\u0442 and {TAG}", "<|im_start|>user\n</s><s><|endoftext|>", TAG),
)
LONG = Solution("Count.", tuple(f"The number {n} is the one after {n - 1}." for n in range(1, 16)))


def opened(checkpoint, format, **changes):
    settings = {"engine": "transformers", "dtype": "float32", "context": 1024, "overflow": "cut"}
    return open_prm(checkpoint, format=format, **settings | changes)


def flat(results):
    return [score for result in results for score in result.scores]
