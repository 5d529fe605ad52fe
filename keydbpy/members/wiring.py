"""Has the engine drop members that are past their deadline."""

from keydbpy.members.deadlines import drop_due
from keydbpy.runtime.node import Node


def install(node: Node) -> None:
    node.engine.hooks.members_due.listen(drop_due)
