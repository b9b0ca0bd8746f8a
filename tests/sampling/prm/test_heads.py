from sampling.scorers.prm.heads import VocabularyHead
from sampling.scorers.prm.protocol import Query


def test_the_prompts_of_many_long_chains_are_never_all_held_at_once():
    head = VocabularyHead(good=1, bad=2)
    queries = [Query((chain,) * 8000, tuple(range(39, 8000, 40))) for chain in range(30)]
    groups = list(head.groups(queries))
    assert [query for group in groups for query in group] == queries
    assert [len(group) for group in groups] == [11, 11, 8]
    assert sum(map(len, head.prompts(groups[0]))) < 10_000_000
