from keydbpy.cron.totals import Totals


def test_each_run_is_counted_in_its_own_bucket_whatever_came_before():
    totals = Totals()
    for microseconds in (0, 100, 101, 100, 250, 250, 251, 10**9, 10**9 + 1, 0, 99):
        totals.count_lateness(microseconds)
    counted = {bound: count for bound, count in totals.histogram().items() if count}
    assert counted == {"100": 5, "250": 3, "500": 1, "inf": 2}
