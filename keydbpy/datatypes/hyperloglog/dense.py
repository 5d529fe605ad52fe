"""The dense form: six bits for each register, lowest bit first."""

from typing import Final

from keydbpy.datatypes.hyperloglog.estimate import REGISTERS

SIZE: Final = REGISTERS * 6 // 8

# Four registers take three bytes. Both conversions give each four a 32-bit lane of one large
# integer and move all lanes at once. This selects the lowest register of every lane.
_LANES: Final = int.from_bytes(b"\x3f\0\0\0" * (REGISTERS // 4), "little")


def unpack(packed: bytes) -> bytes:
    """One byte for each register."""
    lanes = bytearray(REGISTERS)
    for byte in range(3):
        lanes[byte::4] = packed[byte::3]
    number = int.from_bytes(lanes, "little")
    spread = 0
    for register in range(4):
        spread |= (number >> 6 * register & _LANES) << 8 * register
    return spread.to_bytes(REGISTERS, "little")


def pack(registers: bytes) -> bytes:
    spread = int.from_bytes(registers, "little")
    number = 0
    for register in range(4):
        number |= (spread >> 8 * register & _LANES) << 6 * register
    lanes = bytearray(number.to_bytes(REGISTERS, "little"))
    del lanes[3::4]
    return bytes(lanes)


def raise_to(data: bytearray, start: int, index: int, value: int) -> bool:
    """Raise one of the registers that begin at byte `start`, if it is lower."""
    position = start + (index >> 2) * 3
    shift = (index & 3) * 6
    lane = data[position] | data[position + 1] << 8 | data[position + 2] << 16
    old = lane >> shift & 0x3F
    if old >= value:
        return False
    data[position : position + 3] = (lane + (value - old << shift)).to_bytes(3, "little")
    return True
