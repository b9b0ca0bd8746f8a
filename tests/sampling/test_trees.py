from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sampling.chains import Chains
from sampling.checkers.integer import IntegerChecker
from sampling.engines.protocol import Completion, SamplingParams
from sampling.engines.simulated import END, CellTraits, SimulatedDecoder, SimulatedEngine, true_value
from sampling.scorers.agreement import Agreement
from sampling.search import search
from sampling.tree import covering_pool, tree
from tests.engines import finish

PROMPT = CellTraits(0.5, 0.5, 4, 2).prompt(17, 2**62)  # chains of 18 to 22 tokens
AGREEMENT = Agreement(IntegerChecker(), 3)


def fresh(seed=0, limit=64, stop=()):
    return Chains(PROMPT, seed, limit, SamplingParams(stop=stop, stop_token_ids=(END,)), SimulatedDecoder())


def test_roots_at_every_depth_are_cut_from_the_same_trunks():
    chains = fresh()
    finish(SimulatedEngine(), tree(chains, [4, 8, 8, 40], 3, 2))
    trunks = {rollout.place: rollout for rollout in chains.rollouts if rollout.kind == "trunk"}
    continuations = [rollout for rollout in chains.rollouts if rollout.kind == "continuation"]
    assert Counter(rollout.start for rollout in continuations) == {4: 6, 8: 6}  # by 40 every trunk has ended
    assert all(each.chain[: each.start] == trunks[each.parent].chain[: each.start] for each in continuations)
    assert len({rollout.seed for rollout in chains.rollouts}) == 15


def test_the_token_limit_holds_for_the_whole_chain():
    chains = fresh(limit=10)
    finish(SimulatedEngine(), tree(chains, [4], 2, 2))
    assert Counter((len(each.chain), each.finish) for each in chains.rollouts) == {(4, "cut"): 2, (10, "length"): 4}


def test_a_stop_string_that_straddles_the_cut_ends_the_chain():
    chains = fresh(stop=("\n.",))
    job = tree(chains, [4], 1, 1)
    next(job)
    job.send([Completion((1, 1, 2, 4), "length")])
    with pytest.raises(StopIteration):
        job.send([Completion((1, 1, 3, 4, 1), "stop")])  # the engine saw only the second match
    assert (chains.rollouts[1].chain, chains.rollouts[1].text) == ((1, 1, 2, 4, 1), "..+")


def test_rollouts_do_not_depend_on_the_other_jobs():
    alone, together = fresh(1), fresh(1)
    finish(SimulatedEngine(), tree(alone, [4], 3, 3))
    finish(SimulatedEngine(), tree(fresh(2), [8], 2, 2), tree(together, [4], 3, 3))
    assert alone.rollouts == together.rollouts


@given(st.integers(1, 400), st.floats(5, 60))
def test_a_baseline_covers_its_budget(budget, guess):
    chains = fresh(budget)
    assert finish(SimulatedEngine(), covering_pool(chains, budget, guess)) >= budget


@given(st.lists(st.integers(1, 25), min_size=1, max_size=3, unique=True), st.integers(1, 4), st.integers(8, 30))
def test_a_search_records_every_token_and_chooses_one_ended_chain(depths, keep, limit):
    chains = fresh(limit=limit)
    generated = finish(SimulatedEngine(), search(chains, AGREEMENT, sorted(depths), roots=4, keep=keep))
    assert chains.spent == generated
    [chosen] = [rollout for rollout in chains.rollouts if rollout.chosen]
    assert chosen.kind == "node"
    assert chosen.finish != "cut"


def test_only_the_best_prefixes_grow():
    def oracle(chains, nodes):
        yield from ()
        return [true_value(PROMPT + node.chain) for node in nodes]

    chains = fresh()
    finish(SimulatedEngine(), search(chains, oracle, [8, 12], roots=6, keep=2))
    children = Counter(rollout.parent for rollout in chains.rollouts)
    first, second = chains.rollouts[:6], chains.rollouts[6:12]
    assert sorted(node.score for node in first if children[node.place] == 3) == sorted(n.score for n in first)[-2:]
    assert [node.score for node in second if children[node.place]] == [max(node.score for node in second)]


def test_agreement_is_the_share_of_the_most_common_answer():
    chains = fresh()
    finish(SimulatedEngine(), search(chains, AGREEMENT, [4], roots=8, keep=1))
    for node in chains.rollouts[:8]:
        answers = Counter(r.text.split()[-1] for r in chains.rollouts if r.kind == "probe" and r.parent == node.place)
        assert node.score == max(answers.values()) / 3
