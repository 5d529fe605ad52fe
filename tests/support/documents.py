"""JSON values whose strings are full of what a scanner could take for structure."""

import json


def random_value(chance, depth=4):
    kind = chance.randrange(5 if depth else 3)
    if kind == 0:
        return chance.choice([None, True, False, 0, -17, 2.5, 1e30, 2**63 - 1])
    if kind < 3:
        return _random_string(chance)
    items = [random_value(chance, depth - 1) for _ in range(chance.choice([0, 1, 2, 3, 6]))]
    if kind == 3:
        return items
    return {chance.choice(["a", "ab", "é", _random_string(chance)]): item for item in items}


def compact_text(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def _random_string(chance):
    return "".join(chance.choices('[]{},:"\\\\\\\na é😀', k=chance.choice([0, 1, 3, 9, 70])))
