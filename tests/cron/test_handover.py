"""Jobs that come from KeyDB."""

import pytest

from keydbpy.cron.definition import store
from keydbpy.cron.handover import count_as_served
from keydbpy.datatypes.job_import import imported_job
from tests.support.scheduling import HOUR, LOG_SLOT, MINUTE, SECOND, T0


def load(s, delay, next_run, mode="auto", start=T0):
    job = imported_job(LOG_SLOT.encode(), start, delay, [], [], next_run, s.clock.now_ms(), mode)
    s.dispatcher.exclusively(lambda call: store(call, b"j", job, b"restore"))


@pytest.mark.parametrize(
    ("mode", "delay", "slots", "state"),
    [
        ("auto", 1000, [1000, 2000], "active"),
        ("auto", 999, [999], "paused"),
        ("repeat", 999, [999, 1998], "active"),
        ("paused", 1000, [], "paused"),
    ],
)
def test_an_imported_job_repeats_unless_its_delay_or_the_setting_says_otherwise(
    s, mode, delay, slots, state
):
    load(s, delay, T0 + delay, mode)
    s.live(2 * SECOND, step=100)
    assert (s.log(), s.info("j", "state", "user")) == (slots, (state, "default"))


def test_a_job_that_its_import_paused_repeats_once_it_is_resumed(s):
    load(s, 20, T0 + 20)
    s.live(100, step=20)
    s("JOB", "RESUME", "j")
    s.live(40, step=20)
    assert s.log() == [20, 120, 140]


def test_an_imported_job_without_a_next_run_misses_nothing_from_before(s):
    load(s, MINUTE, None, start=T0 - HOUR - SECOND)
    s.run_due()
    assert (s.log(), s.info("j", "missed")) == ([-SECOND], 0)


def test_an_app_that_registers_an_imported_job_again_keeps_its_slot(s):
    load(s, HOUR, T0 + MINUTE, start=T0 + MINUTE - HOUR)
    s("KEYDB.CRON", "j", "REPEAT", HOUR, LOG_SLOT)
    assert s.info("j", "next-run") == T0 + MINUTE


def test_slots_that_were_due_while_keydb_was_alive_count_as_served(s):
    s("KEYDB.CRON", "served", "SINGLE", 100, LOG_SLOT)
    s("KEYDB.CRON", "later", "SINGLE", 360, LOG_SLOT)
    s("KEYDB.CRON", "j", "REPEAT", 100, LOG_SLOT)
    s.clock.advance(390)
    s.dispatcher.exclusively(lambda call: count_as_served(s.scheduler.ledger, call, T0 + 350))
    s.live(10)
    assert (s.log(), s("EXISTS", "served"), s.info("j", "missed")) == ([360, 400], 0, 0)
