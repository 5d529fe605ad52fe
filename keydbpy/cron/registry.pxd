cimport cython
from keydbpy.cron.queues cimport Queues
from keydbpy.datatypes.job cimport Job
from keydbpy.datatypes.job_dossier cimport Dossier, OpenRun
from keydbpy.datatypes.packed_words cimport Words, first_word, pack, release
from keydbpy.keyspace.table cimport Table
from libc.stdint cimport uint32_t
from shards.alarm cimport Alarm, Reminder
from shards.native cimport i64

cdef int ALLOW, FAILED, REFUSED

@cython.final
cdef class Home:
    cdef public Table table
    cdef public i64 paused, slow_enough
    cdef readonly dict failing, stopped, obstacles
    cdef public dict slowest

@cython.final
cdef class Hint(Reminder):
    cdef readonly Home home
    cdef Words _name
    cdef readonly uint32_t stripes
    cdef public int state

@cython.locals(hint=Hint)
cpdef Hint hint_of(Job job)

@cython.final
cdef class Registry:
    cdef Alarm _alarm
    cdef object _keyspace
    cdef int _workers
    cdef list _homes
    cdef readonly dict measured
    cdef public i64 most_measured
    cdef Queues _queues
    cdef object _on_removal, _replacing
    @cython.locals(state=int)
    cpdef arm(self, Hint hint, Job job, i64 when)
    cpdef follow(self, Hint hint, Job job, OpenRun run)
    @cython.locals(hint=Hint, home=Home, dossier=Dossier)
    cpdef retire(self, Job job)

cdef _count_as(Hint hint, Job job, int state)
