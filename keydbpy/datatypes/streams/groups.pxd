cimport cython
from keydbpy.datatypes.streams.id_map cimport IdMap

@cython.final
cdef class Delivery:
    cdef readonly bytes consumer
    cdef readonly long long time, count

@cython.final
cdef class Consumer:
    cdef readonly bytes name
    cdef public object seen_time, active_time
    cdef public IdMap pending

@cython.final
cdef class Group:
    cdef public object last_id, entries_read
    cdef readonly dict consumers
    cdef public IdMap pending
    cdef public long long oldest_time
    @cython.locals(delivery=Delivery, earlier=Delivery)
    cpdef deliver(self, list ids, Consumer consumer, time, count)
    @cython.locals(delivery=Delivery, consumer=Consumer)
    cpdef bint acknowledge(self, entry_id) except -1
