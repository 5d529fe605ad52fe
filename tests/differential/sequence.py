"""One seed's run: commands against both servers, then a restart from the AOF."""

from collections import deque

from tests.differential.contents import contents, differences
from tests.differential.generations import differs_from_newer, is_newer_form
from tests.differential.generator import MAY_WAIT, Generator
from tests.differential.leeway import HAS_LEEWAY
from tests.differential.pair import Pair
from tests.differential.templates import EVERYTHING, SHARED
from tests.differential.wire import Wire

# Small blocks and counters, so that short runs cross their limits.
_SETTINGS = ["--stream-node-max-entries", 4, "--hll-sparse-max-bytes", 400, "--save", ""]
OUR_FLAGS = [*_SETTINGS, "--notify-keyspace-events", "EAn", "--appendonly", "yes"]
REDIS_FLAGS = [*_SETTINGS, "--notify-keyspace-events", "EAn", "--hz", 500, "--locale-collate", "C"]
# How Redis spells -0 depends on how it stores a sorted set.
REDIS_FLAGS += ["--zset-max-listpack-value", 1000]

_DATA_CHECK_EVERY = 100
_SHOWN = 400
_CAUSES = 8


def against_redis(ours, redis, seed, length, templates=SHARED):
    """Yields a description of each difference. Odd seeds speak RESP3."""
    generator = Generator(seed, templates, redis.port)
    pair = Pair(ours, redis, 2 + seed % 2)
    pair.empty()
    is_newer = templates is not SHARED
    recent = deque(maxlen=_DATA_CHECK_EVERY)
    for step in range(1, length + 1):
        args, damaged = generator.command()
        route = _route(generator.chance, args, damaged)
        recent.append(args)
        is_known = differs_from_newer(args) if is_newer else is_newer_form(args)
        difference = None if is_known else pair.compare(args, route, is_newer and damaged)
        where = f"seed {seed}, step {step}"
        if difference is not None:
            what, *sides = difference
            yield _report(f"{where}: the {what} of {_spelled(args)} ({route})", *sides)
        if difference is not None or step % _DATA_CHECK_EVERY == 0 or step == length:
            unequal = pair.data_differences()
            for place, *sides in unequal if difference is None else ():
                causes = [_spelled(args) for args in recent if place[1] in args][-_CAUSES:]
                yield _report(f"{where}: the data at {place}, after {causes}", *sides)
            if unequal:
                pair.empty()
    pair.ours.close()
    pair.redis.close()


def across_restart(ours, redis, seed, length):
    """Adds our own commands to the mix, kills the server and yields what its AOF lost."""
    generator = Generator(f"restart {seed}", EVERYTHING, redis.port)
    pair = Pair(ours, redis, 3)
    pair.ours.stop_listening()
    for _ in range(length):
        args, damaged = generator.command()
        reply = pair.ours.send(pair.filled(args), _route(generator.chance, args, damaged))
        if reply.is_error() and b"internal error" in reply.value:
            yield f"seed {seed}: {_spelled(args)} gave {reply}"
    before = contents(pair.ours.inspector, for_restart=True)
    pair.ours.close()
    pair.redis.close()
    ours.kill()
    try:
        inspector = Wire(ours.start(), 3)
    except RuntimeError as error:
        yield f"seed {seed}: no restart, as {error}"
        return
    for place, *sides in differences(contents(inspector, for_restart=True), before):
        yield _report(f"seed {seed}: the data at {place}", *sides, ("restarted", "before"))
    inspector.close()


def _route(chance, args, damaged):
    # A damaged timeout may mean for ever, but nothing waits inside a transaction.
    if damaged and args[0].startswith(MAY_WAIT):
        return "transaction"
    route = chance.choices(["direct", "transaction", "script"], [8, 1, 1])[0]
    return "direct" if route == "script" and args[0] in HAS_LEEWAY else route


def _spelled(args):
    return " ".join(repr(arg)[2:-1] or '""' if isinstance(arg, bytes) else "…" for arg in args)


def _report(heading, left, right, names=("ours", "Redis")):
    sides = zip(names, _narrowed(left, right), strict=True)
    return heading + "".join(f"\n  {name:>9}: {side!r:.{_SHOWN}}" for name, side in sides)


def _narrowed(left, right):
    """Of two long values, the first parts that differ."""
    while len(repr(left)) > _SHOWN and all(
        isinstance(side, list | tuple) for side in (left, right)
    ):
        unequal = [(a, b) for a, b in zip(left, right, strict=False) if a != b]
        if not unequal or not isinstance(unequal[0][0], list | tuple):
            break
        if len(repr(unequal[0][0])) < _SHOWN // 10:
            at = max(list(zip(left, right, strict=False)).index(unequal[0]) - 3, 0)
            return left[at:], right[at:]
        left, right = unequal[0]
    return left, right
