"""Redis's listpack: strings one after another, in a form that can be walked both ways.

A header has the size in 4 bytes and the count in 2. The items follow, and then 0xFF. An item is:

| Front | Holds |
|---|---|
| `0xxxxxxx` | an integer of 7 bits |
| `110xxxxx` and a byte | a signed integer of 13 bits |
| 0xF1 to 0xF4 | a signed integer in the next 2, 3, 4 or 8 bytes |
| `10llllll`, `1110llll` and a byte, or 0xF0 and 4 bytes | a length, and then a string |

Its back is the size of its front, in 7 bits to a byte. Compiled structures work on items through
`listpack.pxd`.
"""

from typing import Final

from keydbpy.protocol.numbers import try_integer

_HEADER_SIZE: Final = 6
_END_MARK: Final = b"\xff"
# In a header's count: too many to say.
_UNCOUNTED: Final = 0xFFFF
_LONG_STRING: Final = 0xF0
_INTEGER_WIDTHS: Final = {0xF1: 2, 0xF2: 3, 0xF3: 4, 0xF4: 8}
# A back has one more byte for each of these that the size reaches.
_BACK_STEPS: Final = (128, 16383, 2097151, 268435455)
_DAMAGED: Final = "a listpack is damaged"


def pack(elements: list[bytes]) -> bytes:
    """As Redis would: each element that spells an integer is stored as one."""
    items = b"".join([_item(element) for element in elements])
    size = (_HEADER_SIZE + len(items) + 1).to_bytes(4, "little")
    return size + min(len(elements), _UNCOUNTED).to_bytes(2, "little") + items + _END_MARK


def unpack(data: bytes) -> list[bytes]:
    """Safe for any bytes: raises `ValueError`. It does not look at what the backs say."""
    end = len(data) - 1
    if end < _HEADER_SIZE or _unsigned(data[:4]) != len(data) or data[end:] != _END_MARK:
        raise ValueError(_DAMAGED)
    elements = []
    position = _HEADER_SIZE
    while position < end:
        element, front = _read_front(data, position)
        elements.append(element)
        position += front
        # At exactly one of the steps Redis writes a leading zero, and Valkey 9 does not.
        is_short = front in _BACK_STEPS[1:] and data[position : position + 1] != b"\0"
        position += _back_size(front) - is_short
    if position != end or _unsigned(data[4:_HEADER_SIZE]) not in (len(elements), _UNCOUNTED):
        raise ValueError(_DAMAGED)
    return elements


def _item(element: bytes) -> bytes:
    front = _front(element)
    back = _back_size(len(front))
    digits = [len(front) >> 7 * (back - 1 - place) & 0x7F for place in range(back)]
    return front + bytes([digits[0]] + [digit | 0x80 for digit in digits[1:]])


def _front(element: bytes) -> bytes:
    number = try_integer(element)
    if number is None:
        if len(element) < 1 << 6:
            return bytes([0x80 | len(element)]) + element
        if len(element) < 1 << 12:
            return (0xE000 | len(element)).to_bytes(2, "big") + element
        return bytes([_LONG_STRING]) + len(element).to_bytes(4, "little") + element
    if 0 <= number < 1 << 7:
        return bytes([number])
    if -(1 << 12) <= number < 1 << 12:
        return (0xC000 | number & 0x1FFF).to_bytes(2, "big")
    bits = max(number, ~number).bit_length()
    code = min([code for code, width in _INTEGER_WIDTHS.items() if bits < 8 * width])
    return bytes([code]) + number.to_bytes(_INTEGER_WIDTHS[code], "little", signed=True)


def _read_front(data: bytes, position: int) -> tuple[bytes, int]:
    """The element, and the size of its front."""
    code = data[position]
    if code < 0x80:
        return b"%d" % code, 1
    if 0xC0 <= code < 0xE0:
        return b"%d" % ((((code & 0x1F) << 8 | data[position + 1]) ^ 0x1000) - 0x1000), 2
    if code in _INTEGER_WIDTHS:
        digits = data[position + 1 : position + 1 + _INTEGER_WIDTHS[code]]
        return b"%d" % int.from_bytes(digits, "little", signed=True), 1 + _INTEGER_WIDTHS[code]
    if code < 0xC0:
        head, length = 1, code & 0x3F
    elif code < _LONG_STRING:
        head, length = 2, (code & 0x0F) << 8 | data[position + 1]
    elif code == _LONG_STRING:
        head, length = 5, _unsigned(data[position + 1 : position + 5])
    else:
        raise ValueError(_DAMAGED)
    return data[position + head : position + head + length], head + length


def _back_size(front: int) -> int:
    return 1 if front < _BACK_STEPS[0] else 1 + sum([front >= step for step in _BACK_STEPS])


def _unsigned(digits: bytes) -> int:
    return int.from_bytes(digits, "little")
