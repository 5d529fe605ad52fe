"""Taking over from a KeyDB primary, whose stream never says which slots it has run."""

from keydbpy.cron import slots
from keydbpy.cron.ledger import Ledger
from keydbpy.cron.registry import hint_of
from keydbpy.datatypes.job import Job
from keydbpy.engine.call import Call
from keydbpy.keyspace.table import Table


def count_as_served(ledger: Ledger, call: Call, until_ms: int) -> None:
    """With every lock held: one-shots that were due by then go, and other jobs move on."""
    db = call.db
    for stripe in call.keyspace.stripes:
        for table in stripe.tables:
            call.db = table.db
            _serve_table(ledger, call, table, until_ms)
    call.db = db


def _serve_table(ledger: Ledger, call: Call, table: Table, until_ms: int) -> None:
    for name, job in table.jobs():
        if not isinstance(job, Job) or job.paused or job.slot > until_ms:
            continue
        hint = hint_of(job)
        if hint is not None:
            table.before_change(name)
            slots.serve_through(job, name, until_ms)
            ledger.close_step(call, ledger.open_step(call, name), hint, job, b"", 0)
