"""A module's strings, and memory that lasts as long as a context."""

from functools import partial

from keydbpy.modules import native
from keydbpy.modules.binding import (
    Buffer,
    DoubleOut,
    Int,
    Rest,
    String,
    Word,
    WordOut,
    api,
    lend,
)
from keydbpy.modules.context import Context, free_in, made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Text
from keydbpy.protocol.numbers import format_double, try_double, try_integer

_MAX_DIGITS = 20


@api("AutoMemory")
def auto_memory(context: Context) -> None:
    context.frees_by_itself = True


@api("PoolAlloc")
def pool_alloc(context: Context, size: Word) -> int:
    address = native.allocate(size)
    context.at_end.append(partial(native.release, address))
    return address


@api("CreateString")
def create_string(context: Context | None, data: Buffer) -> Text:
    return made_in(context, Text(data))


@api("CreateStringFromString")
def create_string_from_string(context: Context | None, data: String) -> Text:
    return create_string(context, data)


@api("CreateStringFromLongLong")
def create_string_from_long_long(context: Context | None, number: int) -> Text:
    return create_string(context, b"%d" % number)


@api("CreateStringFromULongLong")
def create_string_from_unsigned(context: Context | None, number: Word) -> Text:
    return create_string(context, b"%d" % number)


@api("CreateStringFromDouble")
def create_string_from_double(context: Context | None, number: float) -> Text:
    return create_string(context, format_double(number))


@api("CreateStringFromLongDouble")
def create_string_from_long_double(context: Context | None, address: Word, is_plain: Int) -> Text:
    text = plain_digits(address) if is_plain else native.long_double_text(b"%.17Lg", address)
    return create_string(context, text)


def plain_digits(long_double: int) -> bytes:
    text = native.long_double_text(b"%.17Lf", long_double)
    return text.rstrip(b"0").rstrip(b".") if b"." in text else text


@api("CreateStringPrintf")
def create_string_printf(context: Context | None, pattern: bytes, rest: Rest) -> Text:
    return create_string(context, rest.formatted(pattern))


@api("FreeString")
def free_string(context: Context | None, text: Text) -> None:
    free_in(context, text)


@api("RetainString")
def retain_string(context: Context | None, text: Text) -> None:
    if context is not None and text in context.owned:
        del context.owned[text]
    else:
        text.references += 1


@api("HoldString")
def hold_string(context: Context | None, text: Text) -> Text:
    text.references += 1
    if context is not None and context.frees_by_itself:
        if text in context.owned:
            context.at_end.append(text.release)
        context.own(text)
    return text


@api("StringPtrLen")
def string_ptr_len(text: Text | None, length: WordOut) -> int:
    return lend(b"(NULL string reply referenced in module)" if text is None else text.data, length)


@api("StringAppendBuffer")
def string_append_buffer(context: Context | None, text: Text, data: Buffer) -> None:
    if text.references != 1:
        raise RefusedError
    text.pieces.append(data)


@api("StringCompare")
def string_compare(first: String, second: String) -> int:
    return (first > second) - (first < second)


@api("StringToLongLong")
def string_to_long_long(data: String, number: WordOut) -> None:
    number.put(_parsed(try_integer(data)))


@api("StringToULongLong")
def string_to_unsigned(data: String, number: WordOut) -> None:
    is_valid = len(data) <= _MAX_DIGITS and data.isdigit() and int(data) < 2**64
    number.put(_parsed(int(data) if is_valid else None))


@api("StringToDouble")
def string_to_double(data: String, number: DoubleOut) -> None:
    number.put(_parsed(try_double(data)))


@api("StringToLongDouble")
def string_to_long_double(data: String, address: Word) -> None:
    if not native.parse_long_double(data, address):
        raise RefusedError


@api("MallocSizeString")
def malloc_size_string(data: String) -> int:
    return data.__sizeof__()


@api("TrimStringAllocation")
def trim_string_allocation(text: Text) -> None:
    """A string here never has room to spare."""


def _parsed(number: float | None) -> float:
    if number is None:
        raise RefusedError
    return number
