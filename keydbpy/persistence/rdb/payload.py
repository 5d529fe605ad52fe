"""The payloads of `DUMP` and `FUNCTION DUMP`: a body, the RDB version and a checksum."""

from typing import Final

from keydbpy.datatypes.value import Stored
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.decoding import Decoder
from keydbpy.persistence.rdb.format import CannotHoldError, RdbError, crc64
from keydbpy.persistence.rdb.output import aux_prefix, write_string
from keydbpy.persistence.rdb.registry import BY_CLASS
from keydbpy.persistence.rdb.source import Source
from keydbpy.protocol.replies import CommandError

# All the compressed strings of one payload may expand to this much.
_MAX_INFLATED: Final = 512 * 2**20
_FOOTER: Final = 10
_NEWEST_REDIS_VERSION: Final = 14
_FIRST_VERSION_WITH: Final = {
    rdb.STREAM_2: rdb.REPLICA_VERSION,
    rdb.STREAM_3: rdb.STREAM_VERSION,
    rdb.VALKEY_HASH: rdb.FIRST_VALKEY_VERSION,
}
_BAD_FOOTER: Final = "ERR DUMP payload version or checksum are wrong"
_BAD_BODY: Final = "ERR Bad data format"


def dump_value(value: Stored) -> bytes:
    return _dump(value, rdb.Audience.PAYLOAD)


def payload_for_replicas(value: Stored, payload: bytes) -> bytes:
    """Given both forms of a value. A server refuses any version after its own."""
    return _dump(value, rdb.Audience.REPLICA) if is_too_new_for_replicas(payload) else payload


def is_too_new_for_replicas(payload: bytes) -> bool:
    return _version_of(payload) > rdb.REPLICA_VERSION


def restore_value(payload: bytes, now: int, import_mode: str) -> Stored:
    """Safe for any bytes: raises `CommandError`."""
    source, version = _unseal(payload)
    try:
        value = Decoder(source, version, now, import_mode).value(source.byte())
    except CannotHoldError as error:
        raise CommandError(f"{_BAD_BODY}: {error}") from None
    except RdbError:
        raise CommandError(_BAD_BODY) from None
    if value is None:
        raise CommandError(_BAD_BODY)
    return value


def is_beyond_redis(payload: bytes) -> bool:
    """Whether Redis 7 may not restore all of it.

    It is newer, a job or a module's value, or it has members' deadlines.
    """
    if is_too_new_for_replicas(payload):
        return True
    if not payload or payload[0] == rdb.STRING:
        return False
    return (
        payload[0] in (rdb.JOB, rdb.KEYDB_JOB, rdb.MODULE) or aux_prefix(rdb.AUX_MEMBER) in payload
    )


def dump_functions(sources: list[bytes]) -> bytes:
    out = bytearray()
    for code in sources:
        out.append(rdb.FUNCTION)
        write_string(out, code)
    return _seal(out, rdb.REPLICA_VERSION)


def restore_functions(payload: bytes) -> list[bytes]:
    """Each library's code. Safe for any bytes: raises `CommandError`."""
    source, _ = _unseal(payload)
    sources: list[bytes] = []
    while source.has(1):
        opcode = source.byte()
        if opcode == rdb.FUNCTION_PRERELEASE:
            raise CommandError("ERR Pre-GA function format not supported")
        if opcode != rdb.FUNCTION:
            raise CommandError("ERR given type is not a function")
        try:
            sources.append(source.string())
        except RdbError:
            raise CommandError("ERR Failed loading library payload") from None
    return sources


def _dump(value: Stored, audience: rdb.Audience) -> bytes:
    data_type = BY_CLASS[type(value)]
    kind = data_type.kind_for(value, audience)
    out = bytearray([kind])
    for _ in data_type.save(out, value, kind):
        pass
    return _seal(out, _FIRST_VERSION_WITH.get(kind, rdb.VERSION))


def _seal(out: bytearray, version: int) -> bytes:
    out.extend(version.to_bytes(2, "little"))
    out.extend(crc64(bytes(out)).to_bytes(8, "little"))
    return bytes(out)


def _version_of(payload: bytes) -> int:
    return int.from_bytes(payload[-_FOOTER:-8], "little")


def _unseal(payload: bytes) -> tuple[Source, int]:
    version = _version_of(payload)
    known = version <= _NEWEST_REDIS_VERSION or version == rdb.FIRST_VALKEY_VERSION
    if len(payload) < _FOOTER or not known:
        raise CommandError(_BAD_FOOTER)
    if crc64(payload[:-8]) != int.from_bytes(payload[-8:], "little"):
        raise CommandError(_BAD_FOOTER)
    source = Source(payload[:-_FOOTER])
    source.inflatable = _MAX_INFLATED
    return source, version
