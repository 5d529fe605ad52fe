cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command
from keydbpy.engine.dispatcher cimport Dispatcher
from keydbpy.engine.keyspec cimport Span
from shards.locks cimport Holder
from shards.native cimport Counters, bit, i64, item
from shards.routing cimport stripe_of

cdef Py_ssize_t _LONGEST_KEY, _MOST_KEYS

@cython.final
cdef class Prefetcher:
    cdef list _keys
    cdef Counters _stripes
    cdef Py_ssize_t _count
    @cython.locals(index=Py_ssize_t, stripe=int, step=int, wanted=i64, call=Call, holder=Holder)
    cpdef prefetch(self, Dispatcher dispatcher, Client client, list requests)
    @cython.locals(
        command=Command, span=Span, key=bytes, locks=i64, position=Py_ssize_t, end=Py_ssize_t,
        stripe=int,
    )
    cdef i64 _note_keys(self, Dispatcher dispatcher, Client client, list args) except -1
