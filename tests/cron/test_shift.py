from keydbpy.cron.shift import SLICE_HINTS, Shift
from keydbpy.runtime.worker import Worker
from tests.support.scheduling import ManualServer


def test_a_flood_of_due_jobs_gets_one_slice_in_each_turn_however_many_batches_came():
    server = ManualServer(shards=1)
    for number in range(4 * SLICE_HINTS):
        server("KEYDB.CRON", f"job:{number}", "SINGLE", 10, "redis.call('INCR', 'runs')")
    server.clock.advance(10)
    due = server.scheduler.alarm.take_due()
    worker = Worker(server.engine, 0)
    shift = Shift(server.scheduler, worker, [])
    for batch in (due[::2], due[1::4], due[3::4]):
        shift.deliver(batch)
    for turns in range(1, 5):
        worker.turn(0.0)
        assert int(server("GET", "runs")) == turns * SLICE_HINTS
    worker.close()
