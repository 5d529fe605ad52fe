"""A replica sends the clients that have said `CLIENT CAPA redirect` to its primary."""

from functools import partial
from typing import Final

from keydbpy.config.settings.replication import REPLICAOF, Address
from keydbpy.engine import flags as flag
from keydbpy.engine.client import Client
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import Cause
from keydbpy.observe.clients import Preferences
from keydbpy.protocol.replies import ErrorReply, Reply
from shards.locks import EVERYTHING


class Redirects:
    """Changed with every lock held. Until a client asks for them, they cost no request anything."""

    def __init__(self, engine: Engine) -> None:
        self._engine: Final = engine
        self._wanted = False
        engine.config.watch(REPLICAOF, self._point_to)

    def offer(self, client: Client) -> None:
        client.extension(Preferences).follows_redirects = True
        if not self._wanted:
            self._wanted = True
            self._point_to(self._engine.config[REPLICAOF])

    def locks_to_offer(self) -> int:
        return 0 if self._wanted else EVERYTHING

    def _point_to(self, primary: Address | None) -> None:
        if primary is None or not self._wanted:
            self._engine.gates.open(Cause.REDIRECT)
        else:
            self._engine.gates.close(
                Cause.REDIRECT, partial(_gate, ErrorReply(f"REDIRECT {primary}"))
            )


def _gate(redirect: ErrorReply, client: Client, flags: int) -> Reply:
    preferences = client.existing_extension(Preferences)
    if preferences is None or not preferences.follows_redirects:
        return None
    for_primary = flag.WRITE if client.reads_here else flag.WRITE | flag.READONLY
    return redirect if flags & for_primary else None
