"""The server's users, and how a client becomes one of them."""

from typing import Final

from keydbpy.acl.databases import database_for
from keydbpy.acl.denials import Denials, Describe
from keydbpy.acl.rights import Rights
from keydbpy.acl.selector import UNWRITABLE, Denial, RuleError
from keydbpy.config.settings.security import (
    ACL_PUBSUB_DEFAULT,
    ACLLOG_MAX_LEN,
    PROTECTED_MODE,
    REQUIREPASS,
)
from keydbpy.connections.addresses import is_local
from keydbpy.engine import flags as flag
from keydbpy.engine.client import Client, User
from keydbpy.engine.command import Command
from keydbpy.engine.engine import Engine
from keydbpy.protocol.replies import CommandError, ErrorReply, to_bytes

DEFAULT: Final = b"default"
WRONG_PASSWORD: Final = "WRONGPASS invalid username-password pair or user is disabled."

_EVERYTHING: Final = [b"on", b"allkeys", b"allchannels", b"allcommands"]
_PROTECTED: Final = ErrorReply(
    "DENIED The server is in protected mode: the default user has no password, so it accepts "
    "only connections from its own machine. Set requirepass or give that user a password; or, on "
    "a network that you trust, set protected-mode to no."
)


class AclUser(User):
    def __init__(self, name: bytes, denials: Denials) -> None:
        super().__init__(name)
        self._denials: Final = denials
        self.grant(Rights())

    def grant(self, rights: Rights) -> None:
        # In this order, another thread never sees more than the old or the new rights allow.
        self.unrestricted = False
        self.rights = rights
        self._clearance = rights.clearance()
        self.unrestricted = rights.selectors[0].allows_everything()

    def denial(self, command: Command, args: list[bytes], db: int | None = None) -> Denial | None:
        """`db` is where it would run. Without one, only the databases that it names are judged."""
        return None if command.flags & flag.NO_AUTH else self.rights.denial(command, args, db)

    def refusal(self, client: Client, command: Command, args: list[bytes]) -> ErrorReply | None:
        if self._clearance.covers(command, args):
            return None
        denial = self.denial(command, args, database_for(client))
        if denial is None:
            return None
        if denial.reason == "sort":
            return ErrorReply(b"ERR " + self.explain(denial))
        self._denials.add(client, denial.reason, denial.subject, self.name)
        if denial.reason == "command":
            return ErrorReply(b"NOPERM " + self.explain(denial))
        if denial.reason == "database":
            return ErrorReply("NOPERM No permissions to access database")
        return ErrorReply(f"NOPERM No permissions to access a {denial.reason}")

    def explain(self, denial: Denial) -> bytes:
        if denial.reason == "sort":
            return denial.subject + b" option of SORT denied due to insufficient ACL permissions."
        if denial.reason == "database":
            return b"User %b has no permissions to access database %b" % (self.name, denial.subject)
        verb = b"run" if denial.reason == "command" else b"access"
        what = (self.name, verb, denial.subject, denial.reason.encode())
        return b"User %b has no permissions to %b the '%b' %b" % what


class Users:
    """Changed only under the script lock. `_by_name` is replaced, so it is read without one."""

    def __init__(self, engine: Engine, describe: Describe) -> None:
        self.denials: Final = Denials(engine.clock, describe)
        self.default: Final = AclUser(DEFAULT, self.denials)
        self._engine: Final = engine
        self._by_name = {DEFAULT: self.default}
        self.default.grant(self.stock_default())
        engine.clients.default_user = self.default
        engine.config.watch(REQUIREPASS, self._require_password)
        engine.config.watch(ACLLOG_MAX_LEN, self.denials.keep)

    def find(self, name: bytes) -> AclUser | None:
        return self._by_name.get(name)

    def all(self) -> list[AclUser]:
        return sorted(self._by_name.values(), key=lambda user: user.name)

    def authenticate(self, client: Client, name: bytes, password: bytes) -> None:
        """Make the client that user, or raise WRONGPASS and leave it as it was."""
        user = self.find(name)
        # A password is hashed for an unknown name too, so that timing does not reveal names.
        if not (user.rights if user else Rights()).accepts(password) or user is None:
            self.denials.add(client, "auth", b"AUTH", name)
            raise CommandError(WRONG_PASSWORD)
        client.user = user
        client.authenticated = True
        for listener in self._engine.hooks.client_logged_in.listeners:
            listener(client)

    def log_out(self, client: Client) -> None:
        client.authenticated = self._is_open()
        client.user = self.default

    def greet(self, client: Client) -> ErrorReply | None:
        self.log_out(client)
        exposed = self.default.rights.no_password and not is_local(client)
        return _PROTECTED if exposed and self._engine.config[PROTECTED_MODE] else None

    def rights_from(self, name: bytes, rules: list[bytes], start: Rights | None = None) -> Rights:
        """Raises `RuleError`, and changes no user."""
        if UNWRITABLE.search(name):
            raise RuleError("Usernames can't contain spaces or null characters")
        if not name:
            raise RuleError("Usernames can't be empty")
        all_channels = self._engine.config[ACL_PUBSUB_DEFAULT] == "allchannels"
        return (start or Rights(all_channels)).changed(rules, all_channels)

    def stock_default(self) -> Rights:
        """The default user's rights when no rule speaks of it."""
        return Rights().changed(_EVERYTHING + _password_rules(self._engine.config[REQUIREPASS]))

    def grant(self, name: bytes, rights: Rights) -> None:
        user = self.find(name) or AclUser(name, self.denials)
        user.grant(rights)
        if name not in self._by_name:
            self._by_name = self._by_name | {name: user}
        if user is self.default and self._is_open():
            for client in self._engine.clients.all():
                client.authenticated = True

    def remove(self, names: set[bytes]) -> int:
        """Their clients lose every right at once, and are disconnected."""
        gone = {self._by_name[name] for name in names & self._by_name.keys()}
        self._by_name = {name: user for name, user in self._by_name.items() if user not in gone}
        for user in gone:
            user.grant(Rights())
        for client in self._engine.clients.all():
            if client.user in gone:
                client.link.hang_up()
        return len(gone)

    def replace_all(self, rights_by_name: dict[bytes, Rights]) -> None:
        rights_by_name = {DEFAULT: self.stock_default()} | rights_by_name
        self.remove(self._by_name.keys() - rights_by_name.keys())
        for name, rights in rights_by_name.items():
            self.grant(name, rights)

    def _is_open(self) -> bool:
        rights = self.default.rights
        return rights.no_password and rights.enabled

    def _require_password(self, password: str) -> None:
        self.grant(DEFAULT, self.default.rights.changed(_password_rules(password)))


def _password_rules(password: str) -> list[bytes]:
    return [b"resetpass", b">" + to_bytes(password)] if password else [b"nopass"]
