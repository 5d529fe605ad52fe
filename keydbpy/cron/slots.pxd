cimport cython
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_tally cimport Tally
from shards.native cimport i64

cdef i64 MAX_TIME, NEVER, SKIP

cpdef settle(Job job, bytes name)
cpdef bint is_over(Job job, i64 now) except -1
@cython.locals(slot=i64)
cpdef i64 take_slot(Job job, bytes name, i64 now) except? -2
@cython.locals(latest=i64, kept=i64, dropped=i64)
cdef i64 _catch_up(Job job, bytes name, i64 slot, i64 now) except? -2
@cython.locals(through=i64, latest=i64)
cdef i64 _latest_due(Job job, bytes name, i64 slot, i64 now) except? -2
cdef i64 _count(Job job, i64 slot, i64 through) except? -2
cdef i64 _nth_latest(Job job, i64 slot, i64 through, i64 number) except? -2
cdef _count_served(Job job, i64 slots)
cdef bint _is_too_late(Job job, bytes name, i64 slot, i64 now) except -1
cdef i64 _time_of(Job job, bytes name, i64 slot) except? -2
cdef i64 _following(Job job, i64 slot) except? -2
