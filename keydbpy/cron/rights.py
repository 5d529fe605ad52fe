"""What a run may do, when its user may not do everything."""

from typing import Final

from keydbpy.acl.users import AclUser
from keydbpy.datatypes.job import Job
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client, User
from keydbpy.engine.command import DECLARED, Command
from keydbpy.protocol.replies import ErrorReply


class Both(User):
    """May do only what two users both may."""

    def __init__(self, first: User, second: User) -> None:
        super().__init__(first.name)
        self.unrestricted = first.unrestricted and second.unrestricted
        self._first: Final = first
        self._second: Final = second

    def refusal(self, client: Client, command: Command, args: list[bytes]) -> ErrorReply | None:
        error = self._first.refusal(client, command, args)
        return self._second.refusal(client, command, args) if error is None else error


def owner_refusal(user: User, client: Client, name: bytes, job: Job) -> ErrorReply | None:
    """RESTORE and COPY make jobs too, so the right to make such a job is checked at each run."""
    if not isinstance(user, AclUser):
        return None
    plan = job.plan
    ways = []
    if plan.is_task or plan.is_function:
        ways.append(("job|schedule", [b"job", b"schedule", name]))
    else:
        ways.append(("eval", [b"eval", plan.code, b"0"]))
        ways.append(("keydb.cron", [b"keydb.cron", name, b"single", b"1", plan.code]))
    if plan.is_function:
        ways.append(("fcall", [b"fcall", plan.code, b"0"]))
    if any(user.denial(DECLARED[way], args, client.db) is None for way, args in ways):
        return None
    return user.refusal(client, DECLARED["job|set"], [b"job", b"set", name])


def visible_databases(call: Call, args: list[bytes]) -> list[int]:
    """Those in which the caller could send this subcommand of JOB."""
    user, databases = call.client.user, list(range(call.keyspace.databases))
    if user.unrestricted or not isinstance(user, AclUser):
        return databases
    command = DECLARED["job"].subcommands[args[1].lower()]
    return [db for db in databases if user.denial(command, args, db) is None]
