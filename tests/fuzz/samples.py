"""Sound inputs to start from, and ways to damage them."""

NUMBERS = [
    b"%d" % number
    for bits in (7, 8, 16, 31, 32, 53, 63, 64)
    for number in (2**bits - 1, 2**bits, -(2**bits), -(2**bits) - 1)
]
ODD_WORDS = [
    *NUMBERS, b"", b" ", b"0", b"-0", b"-1", b"+1", b"01", b"0.5", b"1e3", b"1e400", b"1e-400",
    b"inf", b"-inf", b"nan", b"0x10", b"1_0", b"9" * 5000, "٣".encode(), b"\xff\xfe", b"\0",
    b"a\r\nb", b"*", b"[", b"[^", b"\\", b"(", b"(1", b"-", b"+", b"$", b">", b"~", b"=", b"#",
    b"%s%n", b"{}", b"{a}b", b"'", b'"', b"0-0", b"1-*",
    b"18446744073709551615-18446744073709551615", b"a*" * 40 + b"b", b"x" * 300,
]  # fmt: skip
# RDB's lengths and special encodings, and RESP's punctuation.
_ODD_BYTES = [
    b"\x3f", b"\x7f\xff", b"\x80\x7f\xff\xff\xff", b"\x81" + b"\xff" * 8, b"\xc0", b"\xc2", b"\xc3",
    b"\xff\xff\xff\x7f", b"\xff", b"\xfe", b"\xfa", b"\r\n", b"\n", b"*", b"$",
]  # fmt: skip

LIBRARY = b"#!lua name=library\nredis.register_function('f', function(keys, args) return args end)"
# By ACL category, a key of that type, which `DATA` makes.
KEY_OF = {
    "string": b"string", "bitmap": b"string", "list": b"list", "hash": b"hash", "set": b"set",
    "sortedset": b"zset", "geo": b"places", "stream": b"stream", "hyperloglog": b"visitors",
    "scripting": b"job", "json": b"document",
}  # fmt: skip
DATA = [
    line.split()
    for line in b"""\
SET string 12
SET text aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa PXAT 9000000000000
RPUSH list a b c 1 2 a
HSET hash a 1 b 2.5 c text
SADD set a b c 1 2
PEXPIREMEMBERAT set a 9000000000000
ZADD zset 1 a 2 b 2 c inf 1
GEOADD places 1 1 a 2 2 b -179 85 c
PFADD visitors a b c
JSON.SET document $ {"a":[1,2.5,"b",{"c":true}],"b":null}
XADD stream 1-1 a 1
XADD stream 2-1 b 2 c 3
XADD stream 3-1 b 2 c 3
XGROUP CREATE stream a 0
XREADGROUP GROUP a b COUNT 2 STREAMS stream >
XDEL stream 2-1
KEYDB.CRON job REPEAT 100000 return(1) 1 a b""".splitlines()
]


def damaged(data, rng):
    """`data` after a few edits."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        at = rng.randrange(len(data) + 1)
        elsewhere = rng.randrange(len(data) + 1)
        width, new = rng.choice(
            (
                (1, rng.randbytes(1)),
                (1, bytes([rng.randrange(32)])),
                (1, bytes(byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1])),
                (rng.randrange(1, 9), b""),
                (rng.randrange(2), rng.choice(_ODD_BYTES)),
                (rng.randrange(3), rng.choice(ODD_WORDS)),
                (0, data[elsewhere : elsewhere + rng.randrange(40)]),
                (len(data) if rng.random() < 0.2 else 0, b""),
            )
        )
        data[at : at + width] = new
    return bytes(data)
