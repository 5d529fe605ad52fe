import random
from functools import cache

from keydbpy.datatypes.subsequence import common_runs


@cache
def longest(first, second):
    if not first or not second:
        return 0
    if first[0] == second[0]:
        return 1 + longest(first[1:], second[1:])
    return max(longest(first[1:], second), longest(first, second[1:]))


def test_the_runs_make_a_longest_common_subsequence():
    chance = random.Random(1)
    for _ in range(200):
        first, second = (bytes(chance.choices(b"\0ab\xff", k=chance.randrange(20))) for _ in "12")
        runs = common_runs(first, second)
        assert sum(length for _, _, length in runs) == longest(first, second)
        ends = (len(first), len(second))
        for here, there, length in runs:
            assert first[here : here + length] == second[there : there + length]
            assert here + length <= ends[0] and there + length <= ends[1]
            ends = (here, there)
