import io
import random

import pytest

from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.lzf import decompress
from keydbpy.persistence.rdb.source import Source

pytestmark = pytest.mark.structure


def compressed_pair(chance):
    """Some LZF, and what it stands for."""
    data, text = bytearray(), bytearray()
    for _ in range(chance.randrange(1, 20)):
        if not text or chance.random() < 0.5:
            run = chance.randbytes(chance.randrange(1, 33))
            data += bytes([len(run) - 1]) + run
            text += run
            continue
        count, back = chance.choice([3, 8, 9, 264]), chance.randrange(min(len(text), 8192))
        data.append(min(count - 2, 7) << 5 | back >> 8)
        data += bytes([count - 9, back & 255] if count >= 9 else [back & 255])
        for _ in range(count):
            text.append(text[-back - 1])
    return bytes(data), bytes(text)


def test_lzf_yields_its_text_and_refuses_a_cut_or_another_size():
    chance = random.Random(0)
    for _ in range(300):
        data, text = compressed_pair(chance)
        assert decompress(data, len(text)) == text
        cut = data[: chance.randrange(len(data))]
        for wrong in (
            (cut, len(text)),
            (data, len(text) - 1),
            (data, len(text) + 1),
            (data, 2**64),
        ):
            with pytest.raises(RdbError):
                decompress(*wrong)


def test_lzf_that_reaches_before_its_start_is_refused():
    with pytest.raises(RdbError):
        decompress(b"\x00a\x20\x01", 4)


def test_integers_and_strings_are_read_however_the_stream_is_cut():
    chance = random.Random(0)
    fields = [chance.randbytes(chance.choice([1, 2, 3, 4, 8])) for _ in range(500)]
    stream = io.BytesIO(b"".join(field + bytes([len(field)]) + field for field in fields))
    source = Source(b"", lambda count: stream.read(chance.randrange(1, 12)))
    for field in fields:
        assert source.signed(len(field)) == int.from_bytes(field, "little", signed=True)
        assert source.string() == field
    for read in (source.byte, source.string, lambda: source.signed(1), lambda: source.take(2**64)):
        with pytest.raises(RdbError):
            read()
