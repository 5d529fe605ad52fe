cimport cython
from shards.native cimport i64

cdef class User:
    cdef dict __dict__
    cdef public bint unrestricted

@cython.final
cdef class Transaction:
    cdef readonly list queued
    cdef public i64 size
    cdef public bint doomed

@cython.final
cdef class Client:
    cdef dict __dict__
    cdef public User user
    # Only its own worker uses it. Others look at a transaction, so that stays in the dict.
    cdef public dict watched
    cdef public bint watch_broken
    cpdef end_transaction(self)
    cpdef begin_transaction(self)
    cdef public bint authenticated, replaying, in_transaction, no_touch, asking, reads_here
    cdef public int db, protocol, last_command, subscriptions, replies_skipped
    cdef public i64 write_offset
    cdef public double last_active
    cpdef stand_for(self, bytes name, int db, User user)
