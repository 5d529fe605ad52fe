"""Shows every command to the clients that sent `MONITOR`."""

from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.observe.redaction import redacted
from keydbpy.observe.slowlog import job_behind, shortened
from keydbpy.protocol.replies import Reply, Status
from keydbpy.protocol.words import quote
from shards.native import Lock

MAX_ARGUMENT = 64 * 1024
# A monitor that falls this many bytes behind is dropped.
MAX_BACKLOG = 64 * 1024 * 1024


class Monitors:
    """`_mutex` guards `_clients` and is held while a line goes out, so that all see one order.

    Only leaf mutexes (a hook's, an outbox's, a mailbox's, the client list's) come under it.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._mutex = Lock()
        self._clients: set[Client] = set()

    def __contains__(self, client: object) -> bool:
        return client in self._clients

    def add(self, client: Client) -> None:
        with self._mutex:
            self._clients.add(client)
            self._listen()

    def remove(self, client: Client) -> None:
        if client in self._clients:
            with self._mutex:
                self._clients.remove(client)
                self._listen()

    def _listen(self) -> None:
        hooks = self._engine.hooks
        hooks.before_command.listen(self._before, bool(self._clients))
        hooks.after_command.listen(self._after, bool(self._clients))

    def _before(self, call: Call, command: Command, args: list[bytes]) -> None:
        # A script is shown ahead of the commands that it calls.
        if command.flags & flag.SKIP_MONITOR and "scripting" in command.categories:
            self._show(call, command, args)

    def _after(self, call: Call, command: Command, args: list[bytes], reply: Reply) -> None:
        if not command.flags & (flag.SKIP_MONITOR | flag.ADMIN) and not call.retrying:
            self._show(call, command, args)

    def _show(self, call: Call, command: Command, args: list[bytes]) -> None:
        seconds, microseconds = divmod(self._engine.clock.now_us(), 1_000_000)
        words = " ".join(quote(shortened(arg, MAX_ARGUMENT)) for arg in redacted(command, args))
        line = f"{seconds}.{microseconds:06d} [{call.client.db} {_source(call)}] {words}"
        data = Status(line.encode()).encoded
        with self._mutex:
            for client in self._clients:
                if client.link.output_bytes() <= MAX_BACKLOG:
                    client.link.push(data)
                elif not client.link.has_left():
                    log.warning("Closing %s: it does not keep up with MONITOR", client.address)
                    client.link.hang_up()


def _source(call: Call) -> str:
    job = job_behind(call)
    if job is not None:
        # Clients take the source to end at the first space or bracket.
        name = quote(shortened(job.name, MAX_ARGUMENT))[1:-1]
        return "job:" + name.replace(" ", r"\x20").replace("]", r"\x5d")
    return "lua" if call.client.kind == "script" else call.client.address or call.client.kind
