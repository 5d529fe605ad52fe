"""Finds the user whose rights a job has."""

from typing import Final

from keydbpy.acl.users import Users
from keydbpy.datatypes.job import DEFAULT_USER, Job
from keydbpy.engine.client import User
from keydbpy.engine.clients import Clients
from keydbpy.log import shown
from keydbpy.protocol.replies import CommandError


class Owners:
    """Without `users` there is only the default user."""

    def __init__(self, clients: Clients, users: Users | None) -> None:
        self._clients: Final = clients
        self._users: Final = users

    def of(self, job: Job) -> User:
        """Raises `CommandError` if that user is gone."""
        if job.user == DEFAULT_USER:
            return self._clients.default_user
        user = None if self._users is None else self._users.find(job.user)
        if user is None:
            raise CommandError(f"NOPERM The job's user {shown(job.user)} does not exist")
        return user
