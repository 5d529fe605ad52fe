"""AUTH and ACL."""

import secrets
from collections.abc import Callable

from keydbpy.acl.rights import UnclosedSelectorError
from keydbpy.acl.selector import CATEGORIES, RuleError, Selector, commands_in
from keydbpy.acl.stored import line_of, load_file, save_file
from keydbpy.acl.users import DEFAULT, AclUser, Users
from keydbpy.commands.arguments import optional_last, quoted
from keydbpy.config.files import ConfigError
from keydbpy.config.settings.security import ACLFILE
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import Catalog, wrong_arity
from keydbpy.engine.clients import Clients
from keydbpy.engine.command import command
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply, SetReply, to_text
from keydbpy.pubsub.broker import CHANNEL, PATTERN, SHARD, Broker

_ANYONE = "noscript loading stale"
_ADMIN = f"admin {_ANYONE}"
_CHANGING = f"{_ADMIN} exclusive"
_MAX_PASSWORD_BITS = 4096


@command(
    "auth",
    "[username] password",
    -2,
    f"{_ANYONE} fast no_auth allow_busy @connection",
    about="Act as a user from now on.",
    uses=(Users,),
)
def auth(users: Users, call: Call, args: list[bytes]) -> Reply:
    if len(args) > 3:
        raise CommandError(SYNTAX_ERROR)
    if len(args) == 2 and users.default.rights.no_password:
        raise CommandError(
            "ERR AUTH <password> called without any password configured for the default user. "
            "Are you sure your configuration is correct?"
        )
    users.authenticate(call.client, args[1] if len(args) == 3 else DEFAULT, args[-1])
    return OK


@command(
    "acl|setuser",
    "username [rule [rule ...]]",
    -3,
    _CHANGING,
    about="Create a user, or apply more rules to one.",
    uses=(Users, Broker, Clients),
)
def acl_setuser(
    users: Users, broker: Broker, clients: Clients, call: Call, args: list[bytes]
) -> Reply:
    user = users.find(args[2])
    try:
        rights = users.rights_from(args[2], args[3:], user.rights if user else None)
    except UnclosedSelectorError as error:
        raise CommandError(f"ERR {error} starting at {quoted(error.rule)}.") from None
    except RuleError as error:
        where = f"Error in ACL SETUSER modifier {quoted(error.rule)}: " if error.rule else ""
        raise CommandError(f"ERR {where}{error}") from None
    users.grant(args[2], rights)
    _close_forbidden_subscribers(broker, clients)
    return OK


@command(
    "acl|deluser",
    "username [username ...]",
    -3,
    _CHANGING,
    about="Delete users and close their connections.",
    uses=(Users,),
)
def acl_deluser(users: Users, call: Call, args: list[bytes]) -> Reply:
    if DEFAULT in args[2:]:
        raise CommandError("ERR The 'default' user cannot be removed")
    return users.remove(set(args[2:]))


@command("acl|getuser", "username", 3, _ADMIN, about="Describe a user's rights.", uses=(Users,))
def acl_getuser(users: Users, call: Call, args: list[bytes]) -> Reply:
    user = users.find(args[2])
    if user is None:
        return None
    rights = user.rights
    root, *others = map(_describe, rights.selectors)
    flags = SetReply(rights.flags())
    return {"flags": flags, "passwords": rights.digests, **root, "selectors": others}


@command(
    "acl|list", "", 2, _ADMIN, about="Return every user as a line of the ACL file.", uses=(Users,)
)
def acl_list(users: Users, call: Call, args: list[bytes]) -> Reply:
    return [b" ".join(line_of(user)) for user in users.all()]


@command("acl|users", "", 2, _ADMIN, about="Return every user's name.", uses=(Users,))
def acl_users(users: Users, call: Call, args: list[bytes]) -> Reply:
    return [user.name for user in users.all()]


@command("acl|whoami", "", 2, _ANYONE, about="Return the name of this connection's user.")
def acl_whoami(call: Call, args: list[bytes]) -> Reply:
    return call.client.user.name


@command("acl|cat", "[category]", -2, _ANYONE, about="List the categories, or the commands in one.")
def acl_cat(call: Call, args: list[bytes]) -> Reply:
    category = optional_last(args, 2)
    if category is None:
        return list(CATEGORIES)
    if to_text(category.lower()) not in CATEGORIES:
        raise CommandError(f"ERR Unknown category {quoted(category)}")
    return [member.name for member in commands_in(to_text(category.lower()))]


@command("acl|genpass", "[bits]", -2, _ANYONE, about="Return a random password in hexadecimal.")
def acl_genpass(call: Call, args: list[bytes]) -> Reply:
    word = optional_last(args, 2)
    bits = 256 if word is None else integer(word)
    if not 0 < bits <= _MAX_PASSWORD_BITS:
        raise CommandError(
            "ERR ACL GENPASS argument must be the number of bits for the output password, "
            f"a positive number up to {_MAX_PASSWORD_BITS}"
        )
    digits = (bits + 3) // 4
    return secrets.token_hex(digits)[:digits]


@command(
    "acl|log",
    "[count|RESET]",
    -2,
    _ADMIN,
    about="Return the latest refusals, or clear them.",
    uses=(Users,),
)
def acl_log(users: Users, call: Call, args: list[bytes]) -> Reply:
    denials = users.denials
    word = optional_last(args, 2)
    if word is not None and word.upper() == b"RESET":
        denials.clear()
        return OK
    return denials.latest(10 if word is None else max(integer(word), 0))


@command(
    "acl|dryrun",
    "username command [arg [arg ...]]",
    -4,
    _ADMIN,
    about="Say whether a user may run a command, without running it.",
    uses=(Users, Catalog),
)
def acl_dryrun(users: Users, catalog: Catalog, call: Call, args: list[bytes]) -> Reply:
    user = users.find(args[2])
    if user is None:
        raise CommandError(f"ERR User {quoted(args[2])} not found")
    request = args[3:]
    found = catalog.find(request)
    if found is None:
        raise CommandError(f"ERR Command {quoted(args[3])} not found")
    if not found.accepts(len(request)):
        raise CommandError(wrong_arity(found.name))
    denial = user.denial(found, request, call.client.db)
    return OK if denial is None else user.explain(denial)


@command(
    "acl|load",
    "",
    2,
    _CHANGING,
    about="Replace all users with those of the ACL file.",
    uses=(Users, Broker, Clients),
)
def acl_load(
    users: Users, broker: Broker, clients: Clients, call: Call, args: list[bytes]
) -> Reply:
    _use_file(users, call, load_file)
    _close_forbidden_subscribers(broker, clients)
    return OK


@command("acl|save", "", 2, _CHANGING, about="Write all users to the ACL file.", uses=(Users,))
def acl_save(users: Users, call: Call, args: list[bytes]) -> Reply:
    _use_file(users, call, save_file)
    return OK


def _close_forbidden_subscribers(broker: Broker, clients: Clients) -> None:
    for client in clients.all():
        user = client.user
        if client.subscriptions and isinstance(user, AclUser) and not user.unrestricted:
            allowed = all(
                user.rights.allows_channel(name, kind == PATTERN)
                for kind in (CHANNEL, PATTERN, SHARD)
                for name in broker.names_of(client, kind)
            )
            if not allowed:
                client.link.hang_up()


def _use_file(users: Users, call: Call, action: Callable[[Users, str], None]) -> None:
    path = call.config[ACLFILE]
    if not path:
        raise CommandError(
            "ERR This Redis instance is not configured to use an ACL file. "
            "Set aclfile, or keep users in the config file with CONFIG REWRITE."
        )
    try:
        action(users, path)
    except ConfigError as error:
        raise CommandError(f"ERR {error}. Nothing was changed.") from None


def _describe(selector: Selector) -> dict[str, bytes]:
    described = {
        "commands": b" ".join(selector.command_rules()),
        "keys": b" ".join(selector.key_rules()),
        "channels": b" ".join(selector.channel_rules()),
    }
    for rule in selector.database_rules():
        described["databases"] = rule.removeprefix(b"resetdbs")
    return described
