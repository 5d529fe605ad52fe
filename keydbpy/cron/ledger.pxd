cimport cython
from keydbpy.cron.endings cimport Endings
from keydbpy.cron.registry cimport Hint, Registry, hint_of
from keydbpy.cron.slots cimport is_over, settle as settle_wake
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_format cimport pack_step
from keydbpy.engine.call cimport Call
from keydbpy.engine.journal cimport Journal
from shards.native cimport i64

cdef i64 OVER

@cython.final
cdef class Ledger:
    cdef Journal _journal
    cdef Registry _registry
    cdef Endings _endings
    cpdef bint is_journaled(self) noexcept
    cpdef add_edit(self, Call call, Job job, bytes edit)
    cpdef keep(self, Call call, Job job, bytes row)
    cpdef settle(self, Call call, Hint hint, Job job, bytes outcome=*, i64 microseconds=*)
    cpdef list open_step(self, Call call, bytes name)
    cpdef close_step(
        self, Call call, list effect, Hint hint, Job job, bytes outcome, i64 microseconds
    )
