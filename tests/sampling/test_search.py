from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from sampling.chains import NO_BUDGET, UNCHARGED, Chains
from sampling.checkers.integer import IntegerChecker
from sampling.engines.protocol import SamplingParams
from sampling.engines.simulated import END, CellTraits, SimulatedDecoder, SimulatedEngine, question_of, true_value
from sampling.scorers.agreement import Agreement
from sampling.scorers.oracle import Oracle
from sampling.scorers.simulated import SimulatedPrm
from sampling.scorers.stepwise import Stepwise
from sampling.search import Shape, beam, evaluate_best, finish_best, search
from sampling.steps import SEGMENTATIONS, Steps
from sampling.tree import pool
from tests.engines import finish

PROMPT = CellTraits(0.5, 0.5, 4, 2).prompt(17, 2**62)  # chains of 18 to 22 tokens
AGREEMENT = Agreement(IntegerChecker(), 3)
ORACLE = Oracle(IntegerChecker(), "17", 2)


def fresh(seed=0, limit=64, budget=NO_BUDGET):
    params = SamplingParams(stop_token_ids=(END,))
    return Chains(PROMPT, seed, limit, params, SimulatedDecoder(), "", question_of(PROMPT), budget)


def prm(quality=1.0):
    return Stepwise(SimulatedPrm(quality, 0), "newline", "last")


def lines(*counts):
    return [Steps(SEGMENTATIONS["newline"], count) for count in counts]


class MeteredEngine(SimulatedEngine):
    """Counts what it generates for each seed, which is all that it knows of a rollout."""

    def __init__(self):
        super().__init__()
        self.seeds = {}
        self.generated = Counter()

    def submit(self, ticket, request):
        self.seeds[ticket] = request.seed
        super().submit(ticket, request)

    def collect(self):
        answers = super().collect()
        for ticket, completion in answers:
            self.generated[self.seeds[ticket]] += len(completion.tokens)
        return answers


METHODS = {
    "pool": lambda chains, stages, shape: pool(chains, shape.roots),
    "agreement": lambda chains, stages, shape: finish_best(chains, AGREEMENT, stages, shape),
    "beam": lambda chains, stages, shape: beam(chains, prm(0.7), stages, shape),
    "oracle": lambda chains, stages, shape: evaluate_best(chains, ORACLE, stages, shape, 2),
    "PRM in its place": lambda chains, stages, shape: evaluate_best(chains, prm(0.7), stages, shape, 2),
}
increasing = st.lists(st.integers(1, 25), min_size=1, max_size=4, unique=True).map(sorted)


@settings(max_examples=1000)
@given(
    st.sampled_from(sorted(METHODS)),
    st.one_of(increasing, increasing.map(lambda counts: lines(*sorted({1 + count // 3 for count in counts})))),
    st.builds(Shape, st.integers(4, 8), st.integers(1, 4), st.booleans()),
    st.one_of(st.integers(2, 60), st.integers(60, 600)),
    st.integers(8, 40),
    st.integers(0, 10**6),
)
def test_a_budget_only_stops_new_rounds_and_each_method_is_charged_what_the_engine_made(
    name, stages, shape, budget, limit, seed
):
    chains = fresh(seed, limit, budget)
    engine = MeteredEngine()
    finish(engine, METHODS[name](chains, stages, shape))
    free = sum(engine.generated[rollout.seed] for rollout in chains.rollouts if rollout.kind in UNCHARGED)
    assert chains.spent == engine.generated.total() - free
    assert chains.spent == sum(rollout.generated for rollout in chains.rollouts if rollout.kind not in UNCHARGED)
    rounds = Counter(rollout.place.partition("/")[0] for rollout in chains.rollouts if rollout.place[0] == "s")
    before_the_last = [r for r in chains.rollouts if r.place[0] == "s" and not r.place.startswith(f"s{len(rounds)}/")]
    assert sum(rollout.generated for rollout in before_the_last if rollout.kind not in UNCHARGED) < budget
    assert not chains.starved or chains.spent >= budget
    assert not free or name in ("oracle", "PRM in its place")

    offered = [rollout for rollout in chains.rollouts if rollout.chosen or name == "pool"]
    assert offered
    assert len({rollout.seed for rollout in chains.rollouts}) == len(chains.rollouts)  # no copies
    for rollout in chains.rollouts:
        assert (rollout.finish == "stop") == (rollout.chain[-1] == END)
        assert rollout.finish != "cut" or rollout.kind == "node"
        assert rollout.finish != "length" or len(rollout.chain) == limit


def test_only_the_best_prefixes_grow_and_the_pruned_are_charged():
    chains = fresh()
    finish(SimulatedEngine(), search(chains, prm(), [8, 12], Shape(6, 2)))
    first = chains.rollouts[:6]
    children = Counter(rollout.parent for rollout in chains.rollouts)
    values = [true_value((*PROMPT, *node.chain)) for node in first]
    assert sorted(v for node, v in zip(first, values, strict=True) if children[node.place] == 3) == sorted(values)[-2:]
    assert chains.spent == 6 * 8 + 6 * 4


def test_successive_halving_halves():
    chains = fresh()
    finish(SimulatedEngine(), search(chains, prm(), [4, 8, 12], Shape(8, halving=True)))
    assert Counter(len(rollout.chain) for rollout in chains.rollouts) == {4: 8, 8: 4, 12: 2}


def test_a_beam_offers_each_finished_chain_once_however_many_rounds_are_left():
    chains = fresh()
    finish(SimulatedEngine(), beam(chains, prm(), lines(*range(1, 40)), Shape(4, 2)))
    offered = [rollout for rollout in chains.rollouts if rollout.chosen]
    assert len(offered) >= 2
    assert offered == [rollout for rollout in chains.rollouts if rollout.finish == "stop"]
    assert not {rollout.place for rollout in offered} & {rollout.parent for rollout in chains.rollouts}


def test_the_held_out_half_never_steers():
    def nodes(held_out):
        chains = fresh(3)
        finish(SimulatedEngine(), evaluate_best(chains, ORACLE, [4, 8], Shape(4, 2), held_out))
        assert sum(r.kind == "held_out" for r in chains.rollouts) == held_out * sum(r.chosen for r in chains.rollouts)
        return [rollout for rollout in chains.rollouts if rollout.kind != "held_out"]

    assert nodes(1) == nodes(5)


def test_agreement_is_the_share_of_the_most_common_answer():
    chains = fresh()
    finish(SimulatedEngine(), finish_best(chains, AGREEMENT, [4], Shape(8)))
    for node in chains.rollouts[:8]:
        answers = Counter(r.text.split()[-1] for r in chains.rollouts if r.kind == "probe" and r.parent == node.place)
        assert node.score == max(answers.values()) / 3
    assert [(rollout.kind, rollout.finish) for rollout in chains.rollouts if rollout.chosen] == [("node", "stop")]


def test_the_searches_of_many_problems_are_scored_together():
    class Counting(SimulatedPrm):
        calls = 0

        def score(self, solutions):
            self.calls += 1
            return super().score(solutions)

    scorer = Counting(1, 0)
    guide = Stepwise(scorer, "newline", "last")
    finish(SimulatedEngine(), *(search(fresh(seed), guide, [4, 8, 12], Shape(4, 2)) for seed in range(20)))
    assert scorer.calls == 3


def test_a_budget_smaller_than_one_chain_cuts_no_probe_and_no_answer():
    chains = fresh(budget=5)
    finish(SimulatedEngine(), finish_best(chains, AGREEMENT, [4, 8], Shape(4)))
    assert chains.starved
    assert Counter(rollout.finish for rollout in chains.rollouts) == {"cut": 4, "stop": 4 * 3 + 1}
