"""Checks a server against a list of commands, each with the reply that it should get."""

import shlex

from redis import ResponseError


def check(server, transcript):
    """Each line is `command -> reply`, with the RESP2 reply as `shown` writes it."""
    client = server.client(protocol=2)
    client.response_callbacks.clear()
    for line in transcript.strip().splitlines():
        command, _, expected = line.partition(" -> ")
        try:
            reply = shown(client.execute_command(*shlex.split(command)))
        except ResponseError as error:
            # The start of an error's text is enough.
            reply = f"! {error}"[: max(len(expected), 3)]
        assert f"{command} -> {reply}" == line


def shown(reply):
    if isinstance(reply, list):
        return f"[{' '.join(map(shown, reply))}]"
    if isinstance(reply, bytes):
        return reply.decode("latin-1").replace("\0", "_") or "''"
    return "nil" if reply is None else str(reply)
