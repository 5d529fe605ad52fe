"""Replies to a client."""

from keydbpy.engine.catalog import wrong_arity
from keydbpy.modules.api.strings import plain_digits
from keydbpy.modules.binding import Buffer, Int, Rest, String, Word, api
from keydbpy.modules.context import Context
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.replies import Shape
from keydbpy.protocol.replies import (
    NULL_ARRAY,
    BigNumber,
    Decimal,
    ErrorReply,
    Reply,
    Status,
    Verbatim,
)


def give(context: Context, reply: Reply) -> None:
    if context.replies is not None:
        context.replies.add(reply)


def _open(context: Context, shape: Shape, length: int) -> None:
    if context.replies is not None:
        context.replies.open(shape, length)


@api("WrongArity")
def wrong_number_of_arguments(context: Context) -> None:
    give(context, ErrorReply(wrong_arity(context.command.decode())))


@api("ReplyWithError")
def reply_with_error(context: Context, text: bytes) -> None:
    give(context, ErrorReply(text))


@api("ReplyWithErrorFormat")
def reply_with_error_format(context: Context, pattern: bytes, rest: Rest) -> None:
    give(context, ErrorReply(rest.formatted(pattern)))


@api("ReplyWithSimpleString")
def reply_with_simple_string(context: Context, text: bytes) -> None:
    give(context, Status(text))


@api("ReplyWithLongLong")
def reply_with_long_long(context: Context, number: int) -> None:
    give(context, number)


@api("ReplyWithDouble")
def reply_with_double(context: Context, number: float) -> None:
    give(context, number)


@api("ReplyWithLongDouble")
def reply_with_long_double(context: Context, address: Word) -> None:
    give(context, Decimal(plain_digits(address)))


@api("ReplyWithBigNumber")
def reply_with_big_number(context: Context, digits: Buffer) -> None:
    give(context, BigNumber(digits))


@api("ReplyWithBool")
def reply_with_bool(context: Context, truth: Int) -> None:
    give(context, truth != 0)


@api("ReplyWithString")
def reply_with_string(context: Context, data: String) -> None:
    give(context, data)


@api("ReplyWithStringBuffer")
def reply_with_string_buffer(context: Context, data: Buffer) -> None:
    give(context, data)


@api("ReplyWithCString")
def reply_with_c_string(context: Context, data: bytes) -> None:
    give(context, data)


@api("ReplyWithEmptyString")
def reply_with_empty_string(context: Context) -> None:
    give(context, b"")


@api("ReplyWithVerbatimString")
def reply_with_verbatim_string(context: Context, data: Buffer) -> None:
    give(context, Verbatim(data))


@api("ReplyWithVerbatimStringType")
def reply_with_verbatim_string_type(context: Context, data: Buffer, kind: bytes) -> None:
    give(context, Verbatim(data, kind[:3].ljust(3)))


@api("ReplyWithNull")
def reply_with_null(context: Context) -> None:
    give(context, None)


@api("ReplyWithNullArray")
def reply_with_null_array(context: Context) -> None:
    give(context, NULL_ARRAY)


@api("ReplyWithEmptyArray")
def reply_with_empty_array(context: Context) -> None:
    give(context, [])


@api("ReplyWithArray")
def reply_with_array(context: Context, length: int) -> None:
    _open(context, Shape.ARRAY, length)


@api("ReplyWithSet")
def reply_with_set(context: Context, length: int) -> None:
    _open(context, Shape.SET, length)


@api("ReplyWithMap")
def reply_with_map(context: Context, length: int) -> None:
    _open(context, Shape.MAP, length)


@api("ReplyWithAttribute")
def reply_with_attribute(context: Context, length: int) -> None:
    client = context.client
    if client is None or client.protocol == 2 or client.kind == "script":
        raise RefusedError
    _open(context, Shape.ATTRIBUTE, length)


@api("ReplySetArrayLength", "ReplySetSetLength", "ReplySetMapLength", "ReplySetAttributeLength")
def reply_set_length(context: Context, length: int) -> None:
    if context.replies is not None:
        context.replies.set_length(length)
