import pytest

from keydbpy.persistence.rdb import module_values
from keydbpy.persistence.rdb.format import CannotHoldError, RdbError
from keydbpy.persistence.rdb.module_values import FieldKind, name_and_version, type_id
from keydbpy.persistence.rdb.source import Source

FIELDS = [
    (FieldKind.SIGNED, -(2**63)),
    (FieldKind.SIGNED, 5),
    (FieldKind.UNSIGNED, 2**64 - 1),
    (FieldKind.FLOAT, 0.5),
    (FieldKind.DOUBLE, 0.1),
    (FieldKind.STRING, b""),
    (FieldKind.STRING, b"x" * 100_000),
]


def saved(name, fields):
    out = bytearray()
    list(module_values.save_module_value(out, type_id(name, 7), fields))
    return bytes(out)


def load(data):
    return module_values.load_module_value(Source(data), 7, None)


def test_an_id_holds_a_name_and_a_version():
    assert type_id("ReJSON-RL", 3) == 0x45E25238DF912C03
    assert name_and_version(type_id("_________", 1023)) == ("_________", 1023)


@pytest.mark.parametrize("name, version", [("short", 0), ("has space", 0), ("ninechars", 1024)])
def test_a_name_or_version_that_does_not_fit_is_refused(name, version):
    with pytest.raises(ValueError, match="must be"):
        type_id(name, version)


def test_a_loader_gets_the_version_and_the_fields_that_were_saved(monkeypatch):
    monkeypatch.setitem(module_values.LOADERS, "ninechars", lambda *given: given)
    assert load(saved("ninechars", FIELDS)) == (7, FIELDS)


def test_a_type_with_no_loader_is_refused_by_name():
    with pytest.raises(CannotHoldError, match="MBbloom--"):
        load(saved("MBbloom--", FIELDS))


@pytest.mark.parametrize("data", [b"", b"\x02\x01", b"\x06\x00", b"\x03\x00\x00"])
def test_damaged_fields_are_refused(data):
    with pytest.raises(RdbError):
        module_values.read_fields(Source(data))
