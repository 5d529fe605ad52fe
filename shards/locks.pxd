cimport cython
from shards.native cimport Latches, Lock, bit, highest_bit, i64

cdef int _HELD, _WATCHED, _CLAIMED, _STRIPES
cdef i64 _SCRIPT_LOCK

@cython.final
cdef class Ticket:
    cdef public i64 claims, earned, awaited, told

@cython.final
cdef class Locks:
    cdef readonly i64 existing, slow, overdue
    cdef int _seats
    cdef Latches _latches
    cdef Lock _mutex
    cdef list _claimants, _watchers
    cpdef bint seize(self, int lock) noexcept
    cpdef bint seize_at_once(self, int lock) noexcept
    cpdef bint take_in_turn(self, int lock, Ticket ticket, bint passes_over, wake) except -1
    cpdef bint free(self, int lock) noexcept
    @cython.locals(claimant=Ticket)
    cdef list _claimants_ahead(self, int lock, Ticket ticket)
    cdef _claim(self, Ticket ticket, int lock)
    @cython.locals(claimant=Ticket, dropped=i64, unclaimed=i64, lock=int)
    cdef i64 _drop_claims(self, Ticket ticket, i64 keep) except -1
    @cython.locals(lock=int)
    cdef list _take_watchers(self, i64 locks)

@cython.final
cdef class Holder:
    cdef readonly Locks locks
    cdef readonly i64 held, needed
    cdef public Ticket ticket
    cdef readonly int refused_at
    cdef object _wake
    cdef i64 _woken_later
    cdef bint _owes_wake
    cpdef end_turn(self)
    @cython.locals(before=i64, missing=i64, lock=int)
    cpdef bint try_take(self, i64 needs) except -1
    @cython.locals(lock=int)
    cpdef take_those_free(self, i64 wanted)
    @cython.locals(ticket=Ticket)
    cpdef end_wait(self)
    @cython.locals(going=i64, watched=i64, lock=int)
    cpdef release(self, i64 keep=*)
