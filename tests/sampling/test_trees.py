from collections import Counter

import pytest

from sampling.chains import Chains
from sampling.engines.protocol import Completion, SamplingParams
from sampling.engines.simulated import END, CellTraits, SimulatedDecoder, SimulatedEngine
from sampling.tree import tree
from tests.engines import finish

PROMPT = CellTraits(0.5, 0.5, 4, 2).prompt(17, 2**62)  # chains of 18 to 22 tokens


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
    alone = fresh(1)
    together = fresh(1)
    finish(SimulatedEngine(), tree(alone, [4], 3, 3))
    finish(SimulatedEngine(), tree(fresh(2), [8], 2, 2), tree(together, [4], 3, 3))
    assert alone.rollouts == together.rollouts
