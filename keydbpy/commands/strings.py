"""Strings."""

from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, READ, Keys
from keydbpy.protocol.replies import OK, Reply


@command("get", "key", 2, "readonly fast @string", Keys(READ), about="Return a string.")
def get(call: Call, args: list[bytes]) -> Reply:
    return call.string(args[1])


@command("set", "key value", 3, "write denyoom @string", Keys(OVERWRITE), about="Store a string.")
def set_(call: Call, args: list[bytes]) -> Reply:
    call.put(args[1], args[2])
    call.changed(args[1], events.STRING, b"set")
    return OK
