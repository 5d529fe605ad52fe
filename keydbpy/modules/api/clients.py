"""Clients, and the users whose rights they have."""

import struct
from ctypes import c_uint64, memmove
from functools import partial
from typing import Final

from keydbpy.acl.rights import Rights
from keydbpy.acl.selector import RuleError
from keydbpy.acl.users import AclUser
from keydbpy.engine.client import Client
from keydbpy.modules.binding import Buffer, Word, WordOut, api, invoke
from keydbpy.modules.context import Context, made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Handle, Text
from keydbpy.modules.host import HOST
from keydbpy.protocol.replies import to_bytes

_CLIENT_INFO: Final = struct.Struct("QQQ46sHH6x")
_INFO_VERSION: Final = 1


class ModuleUser(Handle):
    """It is in no list of users. A module may make it while commands are still being declared."""

    def __init__(self, name: bytes) -> None:
        super().__init__()
        self.name: Final = name
        self.rights = Rights()
        self._user: AclUser | None = None

    def user(self) -> AclUser:
        if self._user is None:
            self._user = AclUser(self.name, HOST.users.denials)
            # Read again, so that `allcommands` covers those declared since.
            self.rights = Rights().changed(self.rights.rules())
            self._user.grant(self.rights)
        return self._user

    def change(self, *rules: bytes) -> None:
        self.rights = self.rights.changed(list(rules))
        if self._user is not None:
            self._user.grant(self.rights)

    def release(self) -> None:
        self.change(b"reset")
        for client in HOST.engine.clients.all():
            if client.user is self._user:
                client.link.hang_up()
        super().release()


# By client: what tells the module that logged it in of that login's end. Changed only in a turn.
_logins: Final[dict[int, partial[int]]] = {}


def client_info(client: Client) -> bytes:
    host, _, port = client.address.rpartition(":")
    is_unix = host.startswith("/")
    states = (client.uses_tls, client.subscriptions, client.pending, False, is_unix)
    flags = sum([bool(on) << bit for bit, on in enumerate((*states, client.in_transaction))])
    number = int(port) if port.isdigit() else 0
    address = host.strip("[]").encode()[:45]
    return _CLIENT_INFO.pack(_INFO_VERSION, flags, client.id, address, number, client.db)


@api("GetClientId")
def get_client_id(context: Context) -> int:
    return 0 if context.client is None else context.client.id


@api("GetClientInfoById")
def get_client_info(address: Word, client_id: Word) -> None:
    data = client_info(_connected(client_id))
    if address:
        if c_uint64.from_address(address).value != _INFO_VERSION:
            raise RefusedError
        memmove(address, data, len(data))


@api("GetClientNameById")
def get_client_name(context: Context | None, client_id: Word) -> Text | None:
    name = _connected(client_id).name
    return made_in(context, Text(name)) if name else None


@api("GetClientUserNameById")
def get_client_user_name(context: Context | None, client_id: Word) -> Text:
    return made_in(context, Text(_connected(client_id).user.name))


@api("GetCurrentUserName")
def get_current_user_name(context: Context) -> Text | None:
    return None if context.client is None else made_in(context, Text(context.client.user.name))


@api("CreateModuleUser")
def create_module_user(name: bytes) -> ModuleUser:
    return ModuleUser(name)


@api("FreeModuleUser")
def free_module_user(user: ModuleUser) -> None:
    user.release()


@api("SetModuleUserACL")
def set_module_user_acl(user: ModuleUser, rule: bytes) -> None:
    try:
        user.change(rule)
    except RuleError:
        raise RefusedError from None


@api("SetModuleUserACLString")
def set_module_user_acl_string(
    context: Context | None, user: ModuleUser, rules: bytes, reason: WordOut
) -> None:
    try:
        user.change(*rules.split())
    except RuleError as error:
        reason.put(made_in(context, Text(to_bytes(str(error)))).number)
        raise RefusedError from None


@api("GetModuleUserACLString")
def get_module_user_acl_string(user: ModuleUser) -> Text:
    return Text(b" ".join(user.rights.rules()))


@api("SetContextUser")
def set_context_user(context: Context, user: ModuleUser | None) -> None:
    context.user = None if user is None else user.user()


@api("AuthenticateClientWithUser")
def authenticate_with_user(
    context: Context, user: ModuleUser, on_change: Word, private: Word, client_id: WordOut
) -> None:
    client_id.put(_log_in(context.client, user.user(), on_change, private))


@api("AuthenticateClientWithACLUser")
def authenticate_with_acl_user(
    context: Context, name: Buffer, on_change: Word, private: Word, client_id: WordOut
) -> None:
    client_id.put(_log_in(context.client, HOST.users.find(name), on_change, private))


@api("DeauthenticateAndCloseClient")
def deauthenticate_and_close(context: Context | None, client_id: Word) -> None:
    client = _connected(client_id)
    _end_login(client.id)
    client.authenticated = False
    client.link.hang_up()


def _log_in(client: Client | None, user: AclUser | None, on_change: int, private: int) -> int:
    if client is None or user is None or not user.rights.enabled:
        raise RefusedError
    # A script's client, and that of `Call`, only stand in for another.
    if HOST.engine.clients.find(client.id) is not client:
        raise RefusedError
    _end_login(client.id)
    client.user, client.authenticated = user, True
    if on_change:
        _logins[client.id] = partial(invoke, on_change, client.id, private)
        hooks = HOST.engine.hooks
        for hook in (hooks.client_closed, hooks.client_reset, hooks.client_logged_in):
            hook.listen(_on_change)
    return client.id


def _on_change(client: Client) -> None:
    if client.id in _logins:
        HOST.post(partial(_end_login, client.id))


def _end_login(client_id: int) -> None:
    tell = _logins.pop(client_id, None)
    if tell is not None:
        tell()


def _connected(client_id: int) -> Client:
    client = HOST.engine.clients.find(client_id)
    if client is None:
        raise RefusedError
    return client
