"""What a run may do, when its user may not do everything."""

from typing import Final

from keydbpy.acl.users import AclUser
from keydbpy.datatypes.job import Job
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


def script_refusal(user: User, client: Client, name: bytes, job: Job) -> ErrorReply | None:
    """RESTORE and COPY make jobs too, so the right to run Lua at all is checked at each run."""
    if not isinstance(user, AclUser):
        return None
    direct = "fcall" if job.plan.is_function else "eval"
    if user.denial(DECLARED[direct], [direct.encode(), job.plan.code, b"0"]) is None:
        return None
    as_keydb = [b"keydb.cron", name, b"single", b"1", job.plan.code]
    if not job.plan.is_function and user.denial(DECLARED["keydb.cron"], as_keydb) is None:
        return None
    return user.refusal(client, DECLARED["job|set"], [b"job", b"set", name])
