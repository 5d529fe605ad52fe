import random
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from keydbpy.cron.calendar import Calendar
from keydbpy.datatypes.job_plan import NEVER
from keydbpy.protocol.replies import CommandError
from tests.support.scheduling import DAY, MINUTE, at

# Days on which the clocks change: by half an hour, at midnight, in the south, by a whole day.
CHANGES = [
    ("America/New_York", "2027-03-14"), ("America/New_York", "2027-11-07"),
    ("Europe/London", "2027-03-28"), ("Europe/London", "2027-10-31"),
    ("Australia/Lord_Howe", "2027-04-04"), ("Australia/Lord_Howe", "2027-10-03"),
    ("America/Santiago", "2027-04-04"), ("America/Santiago", "2027-09-05"),
    ("America/Havana", "2027-03-14"), ("America/Havana", "2027-11-07"),
    ("Pacific/Chatham", "2027-09-26"), ("America/St_Johns", "2027-11-07"),
    ("Antarctica/Troll", "2027-10-31"), ("Europe/Dublin", "2027-10-31"),
    ("Pacific/Apia", "2011-12-30"), ("Asia/Kathmandu", "2028-02-29"),
]  # fmt: skip


def times(expression, zone, after, count):
    calendar, time, found = Calendar(expression.encode(), zone.encode()), at(after), []
    for _ in range(count):
        time = calendar.after(time)
        found.append(datetime.fromtimestamp(time / 1000, UTC).strftime("%Y-%m-%d %H:%M:%S"))
    return [text.removesuffix(":00") for text in found]


@pytest.mark.parametrize(
    ("expression", "zone", "after", "expected"),
    [
        ("0 9 * * *", "Europe/London", "2027-03-27 00:00", "2027-03-27 09:00,2027-03-28 08:00"),
        ("30 2 * * *", "America/New_York", "2027-03-14 00:00", "2027-03-14 07:00,2027-03-15 06:30"),
        ("30 1 * * *", "America/New_York", "2027-11-07 00:00", "2027-11-07 05:30,2027-11-08 06:30"),
        ("0 30 1 * * *", "america/new_york", "2027-11-07 05:45", "2027-11-08 06:30"),
        ("*/20 2 * * *", "US/Eastern", "2027-03-14 00:00", "2027-03-14 07:00,2027-03-15 06:00"),
        ("30 * * * *", "America/New_York", "2027-11-07 05:00", "2027-11-07 05:30,2027-11-07 06:30"),
        ("0 * 1 7 *", "Europe/London", "2027-01-01 00:00", "2027-06-30 23:00"),
        ("*/20 * * * * *", "UTC", "2027-01-01 00:00:20", "2027-01-01 00:00:40,2027-01-01 00:01"),
        ("0 0 29 feb *", "UTC", "2097-01-01 00:00", "2104-02-29 00:00"),
        ("0 0 13 * FRI", "UTC", "2027-01-07 00:00", "2027-01-08 00:00,2027-01-13 00:00"),
        ("0 8 * * mon-fri", "UTC", "2027-01-08 09:00", "2027-01-11 08:00"),
        ("0 0 L * *", "UTC", "2028-02-01 00:00", "2028-02-29 00:00,2028-03-31 00:00"),
        ("0 0 * * 1#2", "UTC", "2027-01-01 00:00", "2027-01-11 00:00"),
        ("@Daily", "Asia/Kolkata", "2027-01-01 00:00", "2027-01-01 18:30"),
        ("@weekly", "UTC", "2027-01-01 00:00", "2027-01-03 00:00"),
        ("@yearly", "UTC", "2027-01-01 00:00", "2028-01-01 00:00"),
    ],
)
def test_an_expression_gives_these_times(expression, zone, after, expected):
    assert times(expression, zone, after, expected.count(",") + 1) == expected.split(",")


@pytest.mark.parametrize(
    ("expression", "zone", "reason"),
    [
        ("0 0 30 2 *", "UTC", "never comes"),
        ("0 0 31 4,6 *", "UTC", "never comes"),
        ("0 0 */31 * 1#2", "UTC", "never comes"),
        ("0 0 32 * *", "UTC", "bad day-of-month"),
        ("60 * * * *", "UTC", "bad minute"),
        ("*/0 * * * *", "UTC", "bad minute"),
        ("* * * * 1#2/2", "UTC", "bad day-of-week"),
        ("* * * *", "UTC", "five fields"),
        ("", "UTC", "five fields"),
        ("@reboot", "UTC", "@daily"),
        ("* * * * ²", "UTC", "ASCII"),
        ("1," * 300 + "1 * * * *", "UTC", "longer"),
        ("* * * * *", "Mars/Olympus", "unknown time zone"),
        ("* * * * *", "../zones", "unknown time zone"),
    ],
)
def test_a_bad_expression_or_zone_is_refused_with_its_reason(expression, zone, reason):
    with pytest.raises(CommandError, match=reason):
        Calendar(expression.encode(), zone.encode())


def test_a_calendar_ends_before_the_year_9999():
    calendar = Calendar(b"0 * * * *", b"Pacific/Kiritimati")
    assert calendar.after(at("9999-06-01 00:00")) == calendar.after(2**53) == NEVER


def test_a_year_of_missed_seconds_is_counted_without_visiting_each():
    calendar = Calendar(b"* * * * * *", b"Europe/London")
    assert calendar.count(at("2027-01-01 00:00"), at("2028-01-01 00:00")) == 365 * 86_400


@cache
def walls(zone, day):
    """What the clocks show at each minute of the four days around a change."""
    with files("tzdata").joinpath(f"zoneinfo/{zone}").open("rb") as file:
        rules = ZoneInfo.from_file(file)
    middle = at(day + " 00:00")
    instants = range(middle - 2 * DAY, middle + 2 * DAY, MINUTE)
    return [(t, datetime.fromtimestamp(t / 1000, rules).replace(tzinfo=None)) for t in instants]


def random_field(chance, low, high, likely):
    """A field's text and the values that it stands for."""
    everything = range(low, high + 1)
    step = chance.choice([2, 3, 7, 15])
    first, last = sorted(chance.sample(everything, 2))
    picked = {chance.choice(likely), chance.choice([*likely, *everything])}
    return chance.choice(
        [
            ("*", set(everything)),
            (f"*/{step}", set(everything[::step])),
            (f"{first}-{last}/{step}", set(range(first, last + 1, step))),
            *[(",".join(map(str, picked)), picked)] * 3,
        ]
    )


def oracle(clock_readings, minute, hour, day, weekday):
    """Watch the clock, minute by minute."""

    def matches(wall):
        days = wall.day in day[1], wall.isoweekday() % 7 in weekday[1]
        both = day[0].startswith("*") or weekday[0].startswith("*")
        return wall.minute in minute[1] and wall.hour in hour[1] and (all if both else any)(days)

    if hour[0].startswith("*"):
        return [instant for instant, wall in clock_readings[1:] if matches(wall)]
    found, reached, one_minute = [], clock_readings[0][1], timedelta(minutes=1)
    for instant, wall in clock_readings:
        due = False
        while reached < wall:
            reached += one_minute
            due = due or matches(reached)
        if due:
            found.append(instant)
    return found


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_slots_agree_with_an_oracle_that_watches_the_clock(zone, day):
    chance = random.Random(zone + day)
    readings = walls(zone, day)
    start, end = readings[0][0], readings[-1][0]
    for _ in range(12):
        minute = random_field(chance, 0, 59, [0, 15, 30, 45])
        hour = random_field(chance, 0, 23, [23, 0, 1, 2, 3])
        days = [("*", range(1, 32)), ("*", range(7))]
        if chance.random() < 0.3:
            days = [random_field(chance, 1, 31, [int(day[-2:])]), random_field(chance, 0, 6, [0])]
        expression = f"{minute[0]} {hour[0]} {days[0][0]} * {days[1][0]}"
        calendar = Calendar(expression.encode(), zone.encode())
        expected = oracle(readings, minute, hour, *days)

        found, time = [], start
        while (time := calendar.after(time)) <= end:
            found.append(time)
        assert found == expected, expression
        for _ in range(15):
            low, high = sorted(chance.sample(range(start, end), 2))
            between = [time for time in expected if low < time <= high]
            assert calendar.count(low, high) == len(between), (expression, low, high)
            if between:
                number = chance.randint(1, len(between))
                assert calendar.after(low) == between[0], (expression, low)
                assert calendar.nth_latest(low, high, number) == between[-number], expression
