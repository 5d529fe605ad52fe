"""Whose rights a run has."""

from typing import Final

from keydbpy.acl.users import AclUser, Users
from keydbpy.datatypes.job import DEFAULT_USER, Job
from keydbpy.engine.client import Client, User
from keydbpy.engine.command import DECLARED, Command
from keydbpy.engine.engine import Engine
from keydbpy.log import shown
from keydbpy.protocol.replies import CommandError, ErrorReply


class Owners:
    """Without `users` there is only the default user."""

    def __init__(self, engine: Engine, users: Users | None) -> None:
        self._engine: Final = engine
        self._users: Final = users

    def of(self, job: Job) -> User:
        """Raises `CommandError` if that user is gone."""
        if job.user == DEFAULT_USER:
            return self._engine.default_user
        user = None if self._users is None else self._users.find(job.user)
        if user is None:
            raise CommandError(f"NOPERM The job's user {shown(job.user)} does not exist")
        return user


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
