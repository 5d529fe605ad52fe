import random

import pytest

from keydbpy.cli.times import parse_duration, parse_moment, spell_distance, spell_duration


@pytest.mark.parametrize(
    ("text", "ms"), [("500ms", 500), ("1h30m", 5_400_000), (" 1D 2s", 86_402_000), (0, 0)]
)
def test_a_duration_is_the_sum_of_its_parts(text, ms):
    assert parse_duration(text) == ms


@pytest.mark.parametrize("text", ["", "5", "1.5h", "-1s", "1w", "s", True, "1h and more"])
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


def test_a_spelled_duration_reads_back_exactly():
    generator = random.Random(1)
    for ms in [0, *(generator.randrange(10 ** generator.randint(1, 15)) for _ in range(300))]:
        assert parse_duration(spell_duration(ms)) == ms


@pytest.mark.parametrize("text", ["2027-03-28T08:00Z", "2027-03-28 09:00:00+01:00", 1806220800000])
def test_a_moment_has_an_offset_or_is_unix_ms(text):
    assert parse_moment(text) == 1806220800000


def test_a_distance_keeps_its_two_largest_units():
    assert spell_distance(3_725_500, 0) == "in 1h2m"
    assert spell_distance(0, 86_400_000 + 5000) == "1d ago"
    assert spell_distance(0, 2500) == "2s ago"
