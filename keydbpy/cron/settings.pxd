cimport cython
from shards.native cimport i64

@cython.final
cdef class CronSettings:
    cdef public bint enabled
    cdef public i64 job_timeout, untaken_after
