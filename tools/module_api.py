"""Writes docs/module-api.md from the functions' declarations. Run it with .venv/bin/python.

It needs the compiled build, where the allocators are.
"""

import sys
from pathlib import Path

from keydbpy.modules import native
from keydbpy.modules.binding import FUNCTIONS
from keydbpy.modules.wiring import declare_api

INTRODUCTION = """# The module API

The {count} functions that a [module](modules.md) can call here, as `tools/module_api.py` writes
them from the code. Each answers to both prefixes, `RedisModule_` and `ValkeyModule_`.

| For | Functions |
|---|---|
"""


def render():
    declare_api()
    topics = {"Finding functions, and memory": ["GetApi", *native.allocators()]}
    for name, function in sorted(FUNCTIONS.items(), key=lambda pair: pair[1].__module__):
        if name != "GetApi":
            topic = sys.modules[function.__module__].__doc__.splitlines()[0].partition(". ")[0]
            topics.setdefault(topic.removesuffix("."), []).append(name)
    return INTRODUCTION.format(count=sum(map(len, topics.values()))) + "".join(
        f"| {topic} | {', '.join(f'`{name}`' for name in sorted(names))} |\n"
        for topic, names in topics.items()
    )


if __name__ == "__main__":
    (Path(__file__).resolve().parent.parent / "docs" / "module-api.md").write_text(render())
