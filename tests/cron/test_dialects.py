"""Expressions as the users of other schedulers write them."""

import random
import re
from datetime import UTC, datetime
from itertools import islice

import pytest
from cronsim import CronSim, CronSimError

from keydbpy.cron.calendar import Calendar
from keydbpy.protocol.replies import CommandError
from tests.support.scheduling import DAY, HOUR, LOG_SLOT, MINUTE, T0, Refused, at

NOTHING = ("EVAL", "return 1", 0)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        # 1 January 2027 is a Friday.
        ("0 9 * * SAT-SUN", "01-02 09:00,01-03 09:00,01-09 09:00"),
        ("0 9 * * FRI-MON", "01-01 09:00,01-02 09:00,01-03 09:00,01-04 09:00,01-08 09:00"),
        ("0 9 * * fri-tue/2", "01-01 09:00,01-03 09:00,01-05 09:00,01-08 09:00"),
        ("0 9 * * 7-1", "01-03 09:00,01-04 09:00,01-10 09:00"),
        ("0 22-2 * * *", "01-01 01:00,01-01 02:00,01-01 22:00,01-01 23:00,01-02 00:00"),
        ("58-1 0 * * *", "01-01 00:01,01-01 00:58,01-01 00:59,01-02 00:00"),
        ("0 1 31-1 * *", "01-01 01:00,01-31 01:00,02-01 01:00,03-01 01:00"),
        ("0 0 2 NOV-FEB *", "01-02 00:00,02-02 00:00,11-02 00:00,12-02 00:00"),
        ("0 0 * * Monday,tues,Thurs", "01-04 00:00,01-05 00:00,01-07 00:00"),
        ("0 0 1 april,Sept *", "04-01 00:00,09-01 00:00"),
        ("0 0 12 * * ?", "01-01 12:00,01-02 12:00"),
        ("0 12 ? * MON", "01-04 12:00,01-11 12:00"),
        ("0 0 12 ? * MON/2", "01-01 12:00,01-04 12:00"),
        ("0 0 12 ? * L", "01-02 12:00,01-09 12:00"),
        ("0 0 12 ? * FRIL", "01-29 12:00,02-26 12:00"),
        ("0 0 12 ? * FRI#3", "01-15 12:00,02-19 12:00"),
        # The 1st is a Saturday in May and a Sunday in August; 31 January is a Sunday.
        ("0 0 12 1W 4,5,8 ?", "04-01 12:00,05-03 12:00,08-02 12:00"),
        ("0 0 12 15W 5 ?", "05-14 12:00"),
        ("0 0 12 31W * ?", "01-29 12:00,03-31 12:00"),
        ("0 0 12 L-1 * ?", "01-30 12:00,02-27 12:00"),
        ("0 0 12 L-1W * ?", "01-29 12:00,02-26 12:00,03-30 12:00"),
        ("0 0 12 L-30 * ?", "01-01 12:00,03-01 12:00"),
        ("0 0 12 1 1 ? 2029,2100-2200/50", "2029-01-01 12:00,2100-01-01 12:00,2150-01-01 12:00"),
        ("15 10 * * ? *", "01-01 10:15,01-02 10:15"),
        ("cron(0 18 ? * MON-FRI *)", "01-01 18:00,01-04 18:00"),
        ("15 10 1 1 * 2030", "2030-01-01 10:15"),
        ("CRON_TZ=Asia/Tokyo 0 18 * * *", "01-01 09:00,01-02 09:00"),
        ('TZ="asia/tokyo"\t@daily\r\n', "01-01 15:00"),
        ("@every 5m", "01-01 00:05,01-01 00:10"),
        ("@every 1h30m", "01-01 01:30,01-01 03:00"),
        ("@every 1.5h", "01-01 01:30"),
        ("rate(2 days)", "01-03 00:00"),
        ("*/90 * * * *", "01-01 01:00,01-01 02:00"),
    ],
)
def test_an_expression_means_what_it_says(s, expression, expected):
    wanted = [at(t if t[4] == "-" else f"2027-{t}") for t in expected.split(",")]
    start = at("2027-01-01 00:00")
    assert s("JOB", "PREVIEW", expression, "FROM", start, "COUNT", len(wanted)) == wanted


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("0 24 * * *", 'bad hour "24": it takes 0-23'),
        ("0 9 * * MON,FRY", 'bad day-of-week "FRY": it takes 0-7, SUN-SAT'),
        ("0 9 * 0 *", 'bad month "0": it takes 1-12 or JAN-DEC'),
        ("0 9 L-31 * *", 'bad day-of-month "L-31": it takes 1-31, L, L-3'),
        ("0 9 32W * *", 'bad day-of-month "32W"'),
        ("0,,5 9 * * *", 'bad minute ""'),
        ("? 9 * * *", r'bad minute "\?"'),
        ("0 9 * * MON#6", 'bad day-of-week "MON#6"'),
        ("0 0 9 * * ? 2030-2028", 'bad year "2030-2028": it takes 1970-9998'),
        ("0 9 * * MON\u2013FRI", '"MON.*FRI" has a character that is not ASCII'),
        ("H/15 * * * *", 'bad minute "H/15".*JITTER'),
        ("0~30 * * * *", "JITTER"),
        ("0 0 12 ? * 2", '"2" could be either of two days.*SUN-SAT'),
        ("0 0 12 ? * 6L", "either of two days"),
        ("0 0 12 ? * 6#3", "either of two days"),
        ("0 12 ? * 2-6 *", "either of two days"),
        ("0 0 12 * * 2 2030", "either of two days"),
        ("0 0 12 * * ? 2020", "no time left"),
        ("0 0 12 29 2 ? 2030", "never comes"),
        ("* * * * * * * *", "it has 8 fields"),
        ("@every 5", 'bad interval "5"'),
        ("@every 0s", "bad interval"),
        ("@every -5m", "bad interval"),
        ("@every 0.5ms", "bad interval"),
        ("@every", "bad interval"),
        ("@every " + "9" * 400 + "d", "out of range"),
        ("CRON_TZ=Mars/Olympus @every 5m", "unknown time zone"),
        ("CRON_TZ= * * * * *", "unknown time zone"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_what_is_allowed(s, expression, reason):
    with pytest.raises(Refused, match=reason):
        s("JOB", "SET", "j", "CRON", expression, *NOTHING)
    assert s("EXISTS", "j") == 0


def test_a_zone_or_an_interval_in_the_expression_is_stored_as_its_option(s):
    s("JOB", "SET", "j", "CRON", "CRON_TZ=Asia/Tokyo 0 18 * * *", *NOTHING)
    assert s.info("j", "cron", "tz", "next-run") == ("0 18 * * *", "Asia/Tokyo", T0 + 9 * HOUR)
    s("JOB", "SET", "j", "CRON", "@every 5m", *NOTHING)
    assert s.info("j", "every", "cron", "tz") == (5 * MINUTE, None, None)
    with pytest.raises(Refused, match="TZ another zone"):
        s("JOB", "SET", "j", "CRON", "TZ=Asia/Tokyo @daily", "TZ", "UTC", *NOTHING)


def test_a_job_ends_with_its_last_year(s):
    s("JOB", "SET", "j", "CRON", "0 0 0 5,6 1 ? 2027", "EVAL", LOG_SLOT, 0)
    s.live(3 * DAY, step=DAY)
    assert (s.log(), s("EXISTS", "j")) == ([DAY, 2 * DAY], 0)


@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        ("*/90 * * * *", "not every 90 minutes.* minute 0 of each hour.*EVERY"),
        ("0-59/45 * * * *", "minute 0, 45 of each hour"),
        ("0 0 */36 * * ?", "hour 0 of each day"),
        ("0 0 */2 * *", r"day-of-month 1, 3, 5, \.\.\., 31 of each month"),
        ("0 0 1 */5 *", "month 1, 6, 11 of each year"),
        ("5-5/10 * * * *", "minute 5 of each hour"),
    ],
)
def test_a_step_that_misleads_gets_a_warning(s, caplog, expression, meaning):
    for _ in range(2):
        s("JOB", "SET", "j", "CRON", expression, *NOTHING)
    warning = s.info("j", "warning")
    assert re.search(meaning, warning)
    assert caplog.messages == [f'Job "j" in database 0: {warning}']


@pytest.mark.parametrize("expression", ["*/60 */24 * */3 *", "5/15 8-18/5 */1 * *", "@daily"])
def test_a_step_that_means_what_it_says_gets_none(s, expression):
    s("JOB", "SET", "j", "CRON", expression, *NOTHING)
    assert s.info("j", "warning") is None


def test_whatever_cronsim_reads_means_the_same_here():
    """Earlier versions read calendars with it, and their jobs are stored as text."""
    chance = random.Random(1)
    start = datetime(2027, 12, 30, tzinfo=UTC)

    def field(low, high, *special):
        a, b = sorted(chance.choices(range(low, high + 1), k=2))
        step = chance.randint(1, high + 2)
        terms = ["*", f"*/{step}", f"0{a}", f"{a}-{b}", f"{a}/{step}", f"{a}-{b}/{step}", *special]
        return ",".join(chance.choices(terms, k=chance.choice([1, 1, 2])))

    for _ in range(300):
        days = field(1, 31, "L", "lw", "L/2"), field(1, 12, "feb", "MAR-OCT")
        weekdays = field(0, 7, "5L", "7L", "0#1", "mon#5", "SUN-WED", "TUE/2")
        expression = " ".join([str(chance.randrange(60)), field(0, 23), *days, weekdays])
        try:
            expected = [time.timestamp() * 1000 for time in islice(CronSim(expression, start), 30)]
        except CronSimError:
            expected = []
        if not expected:
            with pytest.raises(CommandError, match="never comes"):
                Calendar(expression.encode(), b"UTC")
            continue
        calendar, times = Calendar(expression.encode(), b"UTC"), [int(start.timestamp()) * 1000]
        for _ in expected:
            times.append(calendar.after(times[-1]))
        assert times[1:] == expected, expression
        assert calendar.count(times[0], times[-1]) == len(expected), expression
