cimport cython
from keydbpy.cron.launcher cimport Launcher
from keydbpy.cron.ledger cimport Ledger
from keydbpy.cron.owners cimport Owners
from keydbpy.cron.registry cimport Hint, Registry, hint_of
from keydbpy.cron.slots cimport is_over, take_slot
from keydbpy.cron.tasks cimport Tasks
from keydbpy.cron.totals cimport Totals
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_tally cimport Tally, pack_run
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport User
from keydbpy.engine.hooks cimport Hooks
from keydbpy.protocol.replies cimport ErrorReply
from shards.clock cimport Clock
from shards.native cimport i64

cdef i64 NO_SLOT
cdef int SUCCEEDED, ON_SCHEDULE, IN_BACKFILL

@cython.final
cdef class Runner:
    cdef readonly Totals totals
    cdef readonly Launcher launcher
    cdef Ledger _ledger
    cdef Clock _clock
    cdef Hooks _hooks
    cdef Registry _registry
    cdef Owners _owners
    cdef readonly Tasks tasks
    cdef object _chronicle, _endings
    @cython.locals(
        now=i64, slot=i64, wake=i64, missed=i64, attempts=i64, slots_run=i64, attempt=i64, due=i64,
        pauses_after_run=bint, is_script_due=bint, effect=list, tally=Tally,
    )
    cpdef run_due(self, Call call, Hint hint, Job job, i64 started)
    cpdef User owner_of(self, Call call, bytes name, Job job)
    cdef _launch(self, Call call, bytes name, Job job, User owner, i64 due, i64 attempt)
    @cython.locals(microseconds=i64)
    cdef _conclude_slot(
        self, Call call, list effect, Hint hint, bytes name, Job job, reply, i64 due, i64 attempt,
        i64 started,
    )
    @cython.locals(now=i64, tally=Tally, totals=Totals)
    cdef bytes _note(
        self, Call call, bytes name, Job job, reply, i64 due, i64 attempt, int trigger,
        i64 microseconds,
    )
    cdef _conclude(
        self, Call call, bytes name, Job job, list effect, reply, bytes outcome, i64 microseconds
    )
