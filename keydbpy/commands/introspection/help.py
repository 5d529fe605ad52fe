"""A HELP subcommand for every container, made from its subcommands' declarations."""

from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.command import DECLARED, Command, Handler, command
from keydbpy.protocol.replies import Reply, Status


def declare_help() -> None:
    """To be called once every other command is declared."""
    for container in list(DECLARED.values()):
        if container.subcommands and b"help" not in container.subcommands:
            shared = set.intersection(
                *(
                    sub.categories - flag.implied_categories(sub.flags)
                    for sub in container.subcommands.values()
                )
            )
            traits = " ".join(["loading stale", *(f"@{category}" for category in shared)])
            declare = command(f"{container.name}|help", "", 2, traits, about="Print this help.")
            declare(help_for(container))


def help_for(container: Command) -> Handler:
    def help_(call: Call, args: list[bytes]) -> Reply:
        name = container.name.upper()
        lines = [f"{name} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"]
        for word, subcommand in container.subcommands.items():
            usage = f"{word.decode().upper()} {subcommand.syntax}"
            lines += [usage.rstrip(), f"    {subcommand.about}"]
        return [Status(line.encode()) for line in lines]

    return help_
