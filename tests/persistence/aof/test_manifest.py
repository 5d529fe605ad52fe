import pytest

from keydbpy.persistence.aof.manifest import Part, parse_manifest, render_manifest


def test_a_manifest_may_be_saved_by_an_editor():
    parts = [Part('odd "näme".rdb', 1, "b"), Part("a.aof", 2, "i")]
    text = b"\xef\xbb\xbf# note\n\n" + render_manifest(parts) + b"FILE old SEQ 1 TYPE H\n \n"
    assert parse_manifest(text.replace(b"\n", b"\r\n")) == parts


@pytest.mark.parametrize(
    "line", ["file ../x seq 1 type i", "file x seq one type i", "file x", "file a seq 2 type i"]
)
def test_a_mistake_in_a_manifest_is_named_by_its_line(line):
    with pytest.raises(ValueError, match="line 2"):
        parse_manifest(b"file a seq 1 type b\n" + line.encode())
