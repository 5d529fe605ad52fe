"""The longest common subsequence of two strings."""


def common_runs(first: bytes, second: bytes) -> list[tuple[int, int, int]]:
    """Its unbroken runs from the last, as (start in first, start in second, length)."""
    width = (len(second) + 7) // 8
    flat = _flat_steps(first, second, width)
    runs: list[tuple[int, int, int]] = []
    row = len(first) - 1
    column = len(second) - 1
    while row >= 0 and column >= 0:
        length = 0
        while length <= min(row, column) and first[row - length] == second[column - length]:
            length += 1
        if length:
            row -= length
            column -= length
            runs.append((row + 1, column + 1, length))
        elif flat[row * width + column // 8] >> (column % 8) & 1:
            column -= 1
        else:
            row -= 1
    return runs


def _flat_steps(first: bytes, second: bytes, width: int) -> bytearray:
    """The usual table of lengths as one bit a cell, set where a cell equals that to its left.

    A row is worked out whole, by the bit-vector method of Crochemore and others.
    """
    backwards = second[::-1]
    places = {
        byte: int(b"0" + backwards.translate(b"0" * byte + b"1" + b"0" * (255 - byte)), 2)
        for byte in set(first)
    }
    full = (1 << len(second)) - 1
    row = full
    table = bytearray()
    for byte in first:
        matched = row & places[byte]
        row = ((row + matched) | (row - matched)) & full
        table += row.to_bytes(width, "little")
    return table
