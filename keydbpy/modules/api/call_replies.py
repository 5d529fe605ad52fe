"""What `Call` returns: the reply as it would be on the wire, taken apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from keydbpy.modules import native
from keydbpy.modules.api.replying import give
from keydbpy.modules.binding import Word, WordOut, api, lend
from keydbpy.modules.context import Context, free_in, made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Handle, Text
from keydbpy.protocol import replies
from keydbpy.protocol.replies import Reply

# The API's number for each type, by the type's first byte.
_TYPES: Final = {
    b"$": 0, b"+": 0, b"-": 1, b":": 2, b"*": 3, b">": 3, b"_": 4, b"%": 5, b"~": 6, b"#": 7,
    b",": 8, b"(": 9, b"=": 10, b"|": 11,
}  # fmt: skip
_UNKNOWN: Final = -1
_ITEMS_IN_EACH: Final = {b"*": 1, b">": 1, b"~": 1, b"%": 2, b"|": 2}
_TEXTS: Final = (b"$", b"+", b"-")
_ONLY_IN_RESP3: Final = b"_%~#,(=|"
_FROM_TEXT: Final[dict[bytes, Callable[[bytes], Reply]]] = {
    b"$": bytes,
    b"+": replies.Status,
    b"-": replies.ErrorReply,
    b":": int,
    b",": replies.Decimal,
    b"(": replies.BigNumber,
    b"#": b"t".__eq__,
    b"=": lambda text: replies.Verbatim(text[4:], text[:3]),
}
_FROM_ITEMS: Final[dict[bytes, Callable[[list[Reply]], Reply]]] = {
    b"*": list,
    b">": replies.Push,
    b"~": replies.SetReply,
    b"%": replies.MapReply,
}


class CallReply(Handle):
    def __init__(self, context: Context, wire: bytes, start: int) -> None:
        super().__init__()
        self.context: Final = context
        self.is_whole = False
        self.attribute: CallReply | None = None
        self.items: Final[list[CallReply]] = []
        line_end = wire.index(b"\r\n", start)
        self.mark: Final = wire[start : start + 1]
        self.text = wire[start + 1 : line_end]
        self.is_null: Final = self.mark == b"_" or (self.mark in b"$*" and self.text == b"-1")
        self.wire: Final = wire
        self.start = start
        self.end = line_end + 2
        if self.mark in b"$=" and not self.is_null:
            self.text = wire[self.end : self.end + int(self.text)]
            self.end += len(self.text) + 2
        elif self.mark in _ITEMS_IN_EACH:
            for _ in range(int(self.text) * _ITEMS_IN_EACH[self.mark]):
                self.items.append(parse(context, wire, self.end))
                self.end = self.items[-1].end

    def release(self) -> None:
        for part in self.items if self.attribute is None else [self.attribute, *self.items]:
            part.release()
        super().release()

    def item(self, mark: bytes, index: int) -> CallReply | None:
        return self.items[index] if self.mark == mark and index < len(self.items) else None

    def needs_resp3(self) -> bool:
        is_own = self.mark in _ONLY_IN_RESP3 or self.attribute is not None
        return is_own or any(item.needs_resp3() for item in self.items)

    def as_reply(self, with_attributes: bool) -> Reply:
        if self.attribute is not None and with_attributes:
            return replies.Encoded(self.wire[self.start : self.end])
        if self.is_null:
            return replies.NULL_ARRAY if self.mark == b"*" else None
        if self.mark in _FROM_TEXT:
            return _FROM_TEXT[self.mark](self.text)
        return _FROM_ITEMS[self.mark]([item.as_reply(with_attributes) for item in self.items])


def parse(context: Context, wire: bytes, start: int = 0) -> CallReply:
    first = CallReply(context, wire, start)
    if first.mark != b"|":
        return first
    described = CallReply(context, wire, first.end)
    described.attribute, described.start = first, start
    return described


@api("FreeCallReply")
def free_call_reply(reply: CallReply) -> None:
    if reply.is_whole:
        free_in(reply.context, reply)


@api("CallReplyType")
def call_reply_type(reply: CallReply | None) -> int:
    return _UNKNOWN if reply is None else _TYPES[b"_" if reply.is_null else reply.mark]


@api("CallReplyLength")
def call_reply_length(reply: CallReply) -> int:
    if reply.mark in _TEXTS and not reply.is_null:
        return len(reply.text)
    return len(reply.items) // _ITEMS_IN_EACH.get(reply.mark, 1)


@api("CallReplyInteger")
def call_reply_integer(reply: CallReply) -> int:
    return int(reply.text) if reply.mark == b":" else -(2**63)


@api("CallReplyDouble")
def call_reply_double(reply: CallReply) -> float:
    return float(reply.text) if reply.mark == b"," else -(2.0**63)


@api("CallReplyBool")
def call_reply_bool(reply: CallReply) -> int:
    return reply.text == b"t" if reply.mark == b"#" else -(2**31)


@api("CallReplyStringPtr")
def call_reply_string_ptr(reply: CallReply, length: WordOut) -> int:
    return lend(reply.text, length) if reply.mark in _TEXTS and not reply.is_null else 0


@api("CallReplyBigNumber")
def call_reply_big_number(reply: CallReply, length: WordOut) -> int:
    return lend(reply.text, length) if reply.mark == b"(" else 0


@api("CallReplyVerbatim")
def call_reply_verbatim(reply: CallReply, length: WordOut, kind: WordOut) -> int:
    if reply.mark != b"=":
        return 0
    kind.put(native.address_of(reply.text))
    length.put(len(reply.text) - len(b"txt:"))
    return native.address_of(reply.text) + len(b"txt:")


@api("CallReplyProto")
def call_reply_proto(reply: CallReply, length: WordOut) -> int:
    length.put(reply.end - reply.start)
    return native.address_of(reply.wire) + reply.start


@api("CallReplyArrayElement")
def call_reply_array_element(reply: CallReply, index: Word) -> CallReply | None:
    return reply.item(b"*", index)


@api("CallReplySetElement")
def call_reply_set_element(reply: CallReply, index: Word) -> CallReply | None:
    return reply.item(b"~", index)


@api("CallReplyAttribute")
def call_reply_attribute(reply: CallReply) -> CallReply | None:
    return reply.attribute


@api("CallReplyMapElement", "CallReplyAttributeElement")
def call_reply_pair(reply: CallReply, index: Word, name: WordOut, value: WordOut) -> None:
    if _ITEMS_IN_EACH.get(reply.mark) != 2 or 2 * index >= len(reply.items):
        raise RefusedError
    name.put(reply.items[2 * index].number)
    value.put(reply.items[2 * index + 1].number)


@api("CreateStringFromCallReply")
def create_string_from_call_reply(reply: CallReply) -> Text | None:
    is_text = reply.mark in (*_TEXTS, b":") and not reply.is_null
    return made_in(reply.context, Text(reply.text)) if is_text else None


@api("ReplyWithCallReply")
def reply_with_call_reply(context: Context, reply: CallReply) -> None:
    client = context.client
    if client is not None and client.protocol == 2 and reply.needs_resp3():
        raise RefusedError
    give(context, reply.as_reply(client is not None and client.kind != "script"))
