"""Checks that what clients saw could have happened one unit after the other."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise


class History:
    """Units push their names onto lists, or read lists' lengths. That places each on each key."""

    def __init__(self):
        self._places = defaultdict(list)
        self._spans = {}

    def note(self, name, sent, answered, pushes=(), reads=()):
        """Each push and read is a key and the length that was answered."""
        self._spans[name] = (sent, answered)
        for key, length in pushes:
            self._places[key].append((length, name))
        for key, length in reads:
            self._places[key].append((length + 0.5, name))

    def check(self, lists):
        """`lists` has each key's final contents."""
        earlier = defaultdict(set)
        for key, names in lists.items():
            pushed = sorted(entry for entry in self._places[key] if entry[0] % 1 == 0)
            assert pushed == list(enumerate(names, 1)), f"{key} is not what was acknowledged"
            for first, second in pairwise(names):
                earlier[second].add(first)
            for place, reader in self._places[key]:
                if place % 1:
                    earlier[reader].update(names[: int(place)][-1:])
                    for writer in names[int(place) :][:1]:
                        earlier[writer].add(reader)
        for name, (sent, _) in self._spans.items():
            earlier[name].update(other for other, span in self._spans.items() if span[1] < sent)
        try:
            TopologicalSorter(earlier).prepare()
        except CycleError as error:
            raise AssertionError(f"these have no serial order: {error.args[1]}") from None
