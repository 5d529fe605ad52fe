"""Has the engine drop members that are past their deadline, and counts the fields among them."""

from keydbpy.members.deadlines import drop_due
from keydbpy.runtime.node import Node


def install(node: Node) -> None:
    node.engine.hooks.members_due.listen(drop_due)
    counted = node.engine.stats
    node.info.add("stats", lambda: {"expired_fields": sum(each.expired_fields for each in counted)})
