"""Requests made from each command's declared syntax."""

import re

from keydbpy.observe.syntax import parse

_KEY_NAMES = re.compile(r"(dest|new|src|source|dst)?-?key\d?|source|destination|src|dst")


class Key(bytes):
    """A word that the syntax calls a key."""


def is_key(command, name):
    return bool(_KEY_NAMES.fullmatch(name)) or (
        name == "name" and command.name.startswith(("job|", "keydb.cron", "keydbpy.job"))
    )


def request_for(command, rng, word_for):
    """`word_for(name)` gives an argument's value, and gets "key" for every kind of key."""
    slots = list(_slots(parse(command.syntax), rng))
    words = command.name.encode().split(b"|")
    for position, slot in enumerate(slots):
        if isinstance(slot, bytes):
            words.append(slot)
        elif slot in ("numfields", "numids"):
            words.append(b"%d" % slots.count(slot[3:-1]))
        elif slot == "numkeys" and command.name == "msetex":
            words.append(b"%d" % slots.count("key"))
        elif slot == "numkeys":
            after = [*slots[position + 1 :], None]
            words.append(b"%d" % next(at for at, name in enumerate(after) if name != "key"))
        else:
            words.append(Key(word_for("key")) if is_key(command, slot) else word_for(slot))
    if command.name.startswith("xread"):
        # As many ids as keys.
        keys = [word for word in words if isinstance(word, Key)]
        words[words.index(b"STREAMS") + 1 :] = keys + [word_for("id") for _ in keys]
    return words


def confined(request, port):
    """The request, changed so that the only address that it can name is 127.0.0.1 at `port`.

    The caller holds that port. This must be the last change to a request before it is sent.
    """
    name, *rest = request
    name = name.lower()
    place = [b"127.0.0.1", b"%d" % port]
    upper = [word.upper() for word in rest]
    if name == b"migrate" or (name in (b"replicaof", b"slaveof") and upper != [b"NO", b"ONE"]):
        return [name, *place, *rest[2:]]
    if name == b"failover" and upper != [b"ABORT"]:
        options = rest[3:] if upper[:1] == [b"TO"] else rest
        return [name, b"TO", *place, *(word for word in options if word.upper() != b"TO")]
    if name == b"replconf":
        # What a replica says of itself is where a failover would lead.
        said = {b"IP-ADDRESS": place[0], b"LISTENING-PORT": place[1]}
        return [name, *(said.get(a, b) for a, b in zip([b"", *upper], rest, strict=False))]
    if name == b"config":
        return [name, *(word for word in rest if word.lower() not in (b"replicaof", b"slaveof"))]
    return request


def _slots(arguments, rng):
    """Tokens as bytes, and the names of values as text."""
    for argument in arguments:
        if argument.optional and rng.random() < 0.5:
            continue
        for repeat in range(rng.choice((1, 1, 2, 3)) if argument.multiple else 1):
            if argument.token and (repeat == 0 or argument.multiple_token):
                yield argument.token.encode().strip(b'"')
            if argument.type == "oneof":
                yield from _slots([rng.choice(argument.parts)], rng)
            elif argument.type == "block":
                yield from _slots(argument.parts, rng)
            elif argument.type != "pure-token":
                yield argument.name
