import ast
from graphlib import TopologicalSorter

from tests.support.servers import ROOT

# A package may import only those before it.
LAYERS = [
    "shards", "protocol", "log", "config", "datatypes", "keyspace", "engine", "runtime",
    "connections", "acl", "members", "pubsub", "observe", "memory", "scripting", "cron",
    "persistence", "modules", "migration", "replication", "cluster", "slots", "metrics", "commands",
    "server", "check", "runner", "cli",
]  # fmt: skip


def layer_of(dotted_name):
    top, _, rest = dotted_name.partition(".")
    return "shards" if top == "shards" else rest.partition(".")[0] if top == "keydbpy" else ""


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    backwards = []
    for path in [*ROOT.glob("keydbpy/**/*.py"), *ROOT.glob("shards/*.py")]:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for name in imports_of(path):
            target = layer_of(name)
            if target in LAYERS and LAYERS.index(target) > LAYERS.index(layer_of(module)):
                backwards.append(f"{module} imports {name}")
    assert backwards == []


def test_shards_knows_nothing_of_the_server():
    names = [name for path in ROOT.glob("shards/*.py") for name in imports_of(path)]
    assert names
    assert [name for name in names if name.startswith("keydbpy")] == []


def test_no_modules_import_each_other_in_a_circle():
    paths = [*ROOT.glob("keydbpy/**/*.py"), *ROOT.glob("shards/*.py")]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}

    def module_of(name):
        return name if name in modules else name.rpartition(".")[0]

    graph = {name: set(map(module_of, imports_of(path))) for name, path in modules.items()}
    assert set(TopologicalSorter(graph).static_order()) >= modules.keys()
