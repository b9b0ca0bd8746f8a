"""Growing chains piece by piece, against a plain way that decodes and splits the whole chain at every pause."""

from bisect import bisect_left
from dataclasses import replace
from random import Random

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from sampling.chains import Branch, Chains, Rollout
from sampling.engines.protocol import Completion, Request, SamplingParams
from sampling.engines.simulated import SimulatedEngine
from sampling.packed import PackedChain
from sampling.search import Shape, beam, finish_best
from sampling.seeds import derive_seed
from sampling.steps import SEGMENTATIONS, Steps
from sampling.stops import before_stop, has_stop
from sampling.tree import tree
from tests.engines import finish

END = 0
WORDS = ["a", " b", " ", "    ", "\n", "\n", "\n", "\n\n", ".\n\nc", "```", "def f():", "(", ")", "#", ":", "$$", "\\["]
WORDS += ["\\]", "Q", "é", "€\n", "😀", "-" * 40]


class Vocabulary:
    """A real decoder, and runs of tokens to write with: words, characters spelled in bytes, and stray bytes."""

    def __init__(self, spell, byte_tokens, decoder):
        runs = [[spell(word)] for word in WORDS] * 2 + [byte_tokens(word.encode()) for word in ("\n", "\n", "€", "😀")]
        runs += [byte_tokens(b"\xe2"), byte_tokens(b"\x82")]
        ids = {token: number for number, token in enumerate(dict.fromkeys(t for run in runs for t in run), 1)}
        self.runs = [[ids[token] for token in run] for run in runs]
        self.tokenizer = Tokenizer(models.BPE(ids | {"</s>": END}, []))
        self.tokenizer.decoder = decoder
        self.decoded = 0

    def decode(self, tokens):
        self.decoded += len(tokens)
        return self.tokenizer.decode(tokens[:-1] if tokens and tokens[-1] == END else tokens)

    def complete(self, request, chance_to_end=0.01):
        rng = Random(request.seed)
        tokens = []
        while True:
            for token in [END] if rng.random() < chance_to_end else rng.choice(self.runs):
                tokens.append(token)
                if token == END or has_stop(self.tokenizer.decode(tokens), request.params.stop):
                    return Completion(tuple(tokens), "stop")
                if len(tokens) == request.max_tokens:
                    return Completion(tuple(tokens), "length")


def byte_level():
    """As Qwen and Llama 3 decode."""
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)

    def spell(word):
        return splitter.pre_tokenize_str(word)[0][0]

    letters = {byte: letter for word in WORDS for byte, letter in zip(word.encode(), spell(word), strict=True)}
    return Vocabulary(spell, lambda content: [letters[byte] for byte in content], decoders.ByteLevel())


def byte_fallback():
    """As Llama 2 and Mistral decode: the first space is lost, and one bad byte spoils all the bytes beside it."""
    parts = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    return Vocabulary(
        lambda word: word.replace(" ", "▁"),
        lambda content: [f"<0x{byte:02X}>" for byte in content],
        decoders.Sequence(parts),
    )


class PlainChains(Chains):
    def grow(self, kind, branches):
        grown = []
        for place, parent, start, goals in branches:
            stem = parent.chain[:start] if parent else ()
            rollout = Rollout(place, kind, derive_seed(self.seed, place), parent and parent.place, len(stem), stem)
            going_on = True
            while going_on:
                [completion] = yield [self.request(rollout, goals)]
                self.spent += len(completion.tokens)
                going_on = self.extend(rollout, goals, completion.tokens)
            grown.append(rollout)
        self.rollouts += grown
        return grown

    def request(self, rollout, goals):
        length = len(rollout.chain)
        ahead = [goal for goal in goals if isinstance(goal, int) and goal > length]
        pauses = [] if ahead else [goal.segmentation.pause for goal in goals if isinstance(goal, Steps)][:1]
        until = max(ahead, default=length + 1 if goals and not pauses else self.limit)
        seed = derive_seed(rollout.seed, length) if rollout.generated else rollout.seed
        params = replace(self.params, stop=(*self.params.stop, *pauses))
        return Request(self.prompt + rollout.chain, seed, min(until, self.limit) - length, params)

    def extend(self, rollout, goals, tokens):
        rollout.generated += len(tokens)
        chain = rollout.chain + tokens
        ended = chain[-1] == END
        if self.has_stop(chain):
            chain = chain[: self.shortest(chain, self.has_stop)]
            ended = True
        reached = goals and all(self.has_reached(chain, goal) for goal in goals)
        if reached and (cut := max(rollout.start + 1, *(self.offset(chain, goal) for goal in goals))) < len(chain):
            chain = chain[:cut]
            ended = False
        rollout.chain = chain
        if ended or len(chain) == self.limit:
            rollout.finish = "stop" if ended else "length"
            rollout.text = self.text(chain)
        return rollout.finish == "cut" and not reached

    def text(self, chain):
        return self.opening + before_stop(self.decoder.decode(chain), self.params.stop)

    def has_stop(self, chain):
        return has_stop(self.decoder.decode(chain), self.params.stop)

    def has_reached(self, chain, goal):
        if isinstance(goal, int):
            return len(chain) >= goal
        return goal.segmentation.count(self.decoder.decode(chain)) >= goal.count

    def offset(self, chain, goal):
        return self.shortest(chain, lambda part: self.has_reached(part, goal))

    def shortest(self, chain, shows):
        if not shows(chain[:-1]):
            return len(chain)
        return bisect_left(range(len(chain)), True, key=lambda length: shows(chain[:length]))


def by_text(chains, nodes):
    """A guide to which every character matters."""
    yield from ()
    return [derive_seed(chains.text(node.chain)) / 2**63 for node in nodes]


def sampled(kind, vocabulary, seed):
    """Run the tree or search that a seed draws. Returns its rollouts, the tokens charged, and the requests."""
    rng = Random(seed)
    rules = rng.sample(list(SEGMENTATIONS.values()), rng.choice((1, 1, 2)))
    counts = sorted(rng.sample(range(1, 14), 4))
    goals = [Steps(rng.choice(rules), count) if rng.random() < 0.85 else 5 * count for count in counts]
    stop = rng.choice([(), ("\nQ",), ("\n\n\na", "€\n:"), ("\n" + "-" * 40,)])
    params = SamplingParams(stop=stop, stop_token_ids=(END,))
    chains = kind((3, 1, 2), seed, rng.choice((40, 150)), params, vocabulary, "<think>\n")
    requests = {}

    def complete(request):
        requests[request.seed] = request
        return vocabulary.complete(request)

    jobs = [tree(chains, goals, 2, 1), *(each(chains, by_text, goals, Shape(4, 2)) for each in (beam, finish_best))]
    finish(SimulatedEngine(complete), rng.choice(jobs))
    return chains.rollouts, chains.spent, requests


@pytest.mark.parametrize("make", [byte_level, byte_fallback])
def test_requests_and_rollouts_are_those_of_reading_the_whole_chain_at_every_pause(make):
    vocabulary = make()
    finishes = set()
    for seed in range(120):
        found = sampled(Chains, vocabulary, seed)
        assert found == sampled(PlainChains, vocabulary, seed), seed
        finishes |= {rollout.finish for rollout in found[0]}
    assert finishes == {"cut", "stop", "length"}


@pytest.mark.parametrize("rule", ["newline", "blank_line"])
@pytest.mark.parametrize("method", ["tree", "beam"])
def test_ten_times_the_steps_decode_no_more_for_each_token(method, rule):
    def decoded_a_token(steps):
        vocabulary = byte_level()
        chains = Chains((), 0, 10**6, SamplingParams(stop=("never",), stop_token_ids=(END,)), vocabulary)
        engine = SimulatedEngine(
            lambda request: vocabulary.complete(request, 0 if len(request.params.stop) > 1 else 0.5)
        )
        goals = [Steps(SEGMENTATIONS[rule], count) for count in range(1, steps + 1)]
        job = tree(chains, goals[-1:], 2, 1) if method == "tree" else beam(chains, by_text, goals, Shape(2))
        tokens = finish(engine, job)
        return vocabulary.decoded / tokens

    assert decoded_a_token(400) <= 1.3 * decoded_a_token(40)


def test_siblings_share_one_prefix_and_hold_only_their_own_tokens():
    chains = Chains((7,), 0, 99, SamplingParams(stop_token_ids=(END,)), byte_level())
    trunk = Rollout("r", "trunk", 0, None, 0, PackedChain(range(1, 9)))
    job = chains.grow("continuation", [Branch("a", trunk, 5), Branch("b", trunk, 5)])
    first, second = next(job)
    assert first.prefix is second.prefix
    with pytest.raises(StopIteration):
        job.send([Completion((2, END), "stop")] * 2)
    assert [(list(each.chain.own), list(each.chain)) for each in chains.rollouts] == [
        ([2, END], [1, 2, 3, 4, 5, 2, END])
    ] * 2


def test_a_packed_chain_is_the_tuple_that_it_stands_for():
    rng = Random(0)
    pairs = [(PackedChain(()), ())]
    for _ in range(300):
        stem, tokens = rng.choice(pairs[-5:])
        start = rng.randint(max(0, len(tokens) - 6), len(tokens))
        own = tuple(rng.choices(range(200_000), k=rng.randint(1, 8)))
        chain, tokens = PackedChain(own, stem.cut(start), start), tokens[:start] + own
        assert (len(chain), chain[:], chain[-1], chain[2:-1]) == (len(tokens), tokens, tokens[-1], tokens[2:-1])
        pairs.append((chain, tokens))
    assert pairs[-1][0] != pairs[-2][0]
