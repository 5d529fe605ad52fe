"""Connects users to a server."""

from keydbpy.acl.denials import Describe
from keydbpy.acl.stored import load_file, load_lines
from keydbpy.acl.users import Users
from keydbpy.config.settings.security import ACLFILE, REQUIREPASS
from keydbpy.log import log
from keydbpy.protocol.replies import to_bytes
from keydbpy.runtime.node import Node


def install(node: Node, describe: Describe) -> Users:
    config = node.config
    users = Users(node.engine, describe)
    if not config[ACLFILE]:
        load_lines(users, config.user_lines)
    elif config.user_lines:
        raise config.user_lines[0].error("users go either here or in the aclfile, not in both")
    else:
        load_file(users, config[ACLFILE])
    rights = users.default.rights
    if config[REQUIREPASS] and (
        rights.no_password or not rights.accepts(to_bytes(config[REQUIREPASS]))
    ):
        log.warning("requirepass has no effect: the line `user default` takes its place")
    node.engine.wiring.supply(users)
    node.engine.hooks.client_opened.listen(users.greet)
    node.engine.hooks.client_reset.listen(users.log_out)
    node.info.add("stats", users.denials.counters)
    node.info.resetters.append(users.denials.reset_counters)
    return users
