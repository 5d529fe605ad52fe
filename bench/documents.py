"""JSON commands per second of server CPU, beside a peer that has valkey-json."""

import json
from contextlib import ExitStack
from statistics import median

from bench import report
from bench.contenders import cpu_seconds, key, resident_bytes, send_all
from bench.load import CLIENTS, drive

_KEY = "key:__rand_int__"
# Of all the documents together, and of all that one round of a workload passes over.
_STORED_BYTES = 20 * 2**20
_ROUND_BYTES = 100 * 2**20
_LEAST_REQUESTS = 2000


def add_options(parser):
    parser.add_argument("--module", required=True, help="the path of valkey-json's libjson.so")
    parser.add_argument(
        "--hosted", action="store_true", help="load it here too, in place of the built-in JSON"
    )
    parser.add_argument("--size", type=int, action="append", help="in KB (default: 1 and 10)")
    parser.add_argument("--pipeline", type=int, action="append", help="(default: 1 and 16)")
    parser.add_argument("--only", default="", help="just the workloads whose label has this")
    parser.add_argument("--rounds", type=int, default=5)


def document(size):
    """A customer with orders. The counter comes last, where it takes longest to find."""
    customer = {
        "id": 4211,
        "name": "Example Store",
        "email": "orders.inbox1@example.com",
        "active": True,
        "address": {"street": "14 Harbour Road", "city": "Gothenburg", "zip": "41104"},
        "tags": ["newsletter", "returning", "priority"],
        "orders": [],
        "stats": {"rating": 4.5, "visits": 0},
    }
    order = {"sku": "KB-2041", "title": "Mechanical keyboard", "price": 89.95, "shipped": False}
    missing = size - len(_compact(customer))
    count = round(missing / len(_compact({"number": 10, **order}) + ","))
    customer["orders"] = [{"number": number, **order} for number in range(count)]
    return _compact(customer)


def workloads(text):
    return {
        "GET all": ("JSON.GET", _KEY),
        "GET a member": ("JSON.GET", _KEY, "$.stats.visits"),
        "SET all": ("JSON.SET", _KEY, "$", text),
        "SET a member": ("JSON.SET", _KEY, "$.stats.rating", "3.5"),
        "NUMINCRBY": ("JSON.NUMINCRBY", _KEY, "$.stats.visits", "1"),
        "GET by a filter": ("JSON.GET", _KEY, "$.orders[?(@.number==3)].price"),
        "GET by a descent": ("JSON.GET", _KEY, "$..price"),
    }


def run(contenders, options):
    loading = [contender.with_flags("--loadmodule", options.module) for contender in contenders]
    contenders = loading if options.hosted else [contenders[0], *loading[1:]]
    return [row for size in options.size or (1, 10) for row in _compare(contenders, size, options)]


def _compare(contenders, size, options):
    """All servers stay up, and take turns, so that a slow spell of the machine hits them alike."""
    text = document(size * 1024)
    keys = max(_STORED_BYTES // len(text), 1)
    requests = max(int(_ROUND_BYTES // len(text) * options.scale), _LEAST_REQUESTS)
    with ExitStack() as stack:
        servers = [stack.enter_context(contender.running()) for contender in contenders]
        sizes = [_fill(server, keys, text) for server in servers]
        yield _row(contenders, size, "bytes a document", "", sizes, sizes[0] / sizes[1])
        for label, command in workloads(text).items():
            for pipeline in (options.pipeline or (1, 16)) if options.only in label else ():
                report.progress(f"{size} KB: {label}, pipeline {pipeline}")
                batch = CLIENTS * pipeline
                count = max(requests // batch, 1) * batch
                load = ("-n", count, "-r", keys, "-c", CLIENTS, "-P", pipeline, *command)
                rounds = [
                    [_cpu_of(server, load) / count * 1e6 for server in servers]
                    for _ in range(options.rounds + 1)
                ][1:]
                costs = [median(each) for each in zip(*rounds, strict=True)]
                work = median(theirs / own for own, theirs, *_ in rounds)
                yield _row(contenders, size, f"{label}, CPU µs", pipeline, costs, work)


def _fill(server, keys, text):
    before = resident_bytes(server)
    send_all(server, (("JSON.SET", key(n), "$", text) for n in range(keys)), batch_size=16)
    return (resident_bytes(server) - before) // keys


def _cpu_of(server, load):
    client = server.client()
    before = cpu_seconds(client)
    drive(server, *load)
    return cpu_seconds(client) - before


def _row(contenders, size, measure, pipeline, figures, ratio):
    by_name = {each.name: figure for each, figure in zip(contenders, figures, strict=True)}
    name = "work, ours over theirs" if pipeline else "size, ours over theirs"
    return {"KB": size, "measure": measure, "pipeline": pipeline, **by_name, name: ratio}


def _compact(value):
    return json.dumps(value, separators=(",", ":"))
