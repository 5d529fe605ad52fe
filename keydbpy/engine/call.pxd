cimport cython
from keydbpy.datatypes.value cimport Value
from keydbpy.engine.blocking cimport Blocking
from keydbpy.engine.client cimport Client
from keydbpy.engine.hook cimport Switch
from keydbpy.engine.stats cimport Stats
from keydbpy.engine.status cimport ServerStatus
from keydbpy.engine.unit cimport Unit
from keydbpy.engine.watches cimport Watches
from keydbpy.keyspace.keyspace cimport Stripe
from keydbpy.keyspace.table cimport Table
from shards.clock cimport Clock
from shards.native cimport bit, i64, item
from shards.routing cimport key_slot

cdef i64 KEEP_DEADLINE, NO_DEADLINE
cdef Py_ssize_t _LONGEST_REMEMBERED
cdef int _LAST_STRIPE

cdef class KeyHooks:
    cdef dict __dict__
    cdef readonly Switch key_used, key_changed, key_event

@cython.final
cdef class Call:
    cdef readonly Unit unit
    cdef readonly Stats stats
    cdef readonly object keyspace, config
    cdef readonly Clock clock
    cdef readonly ServerStatus status
    cdef readonly KeyHooks hooks
    cdef readonly Watches watches
    cdef readonly Blocking blocking
    cdef tuple _stripes
    cdef Client _own_client
    cdef public Client client, origin
    cdef public int db, depth
    cdef public bint writing, retrying, recorded, journaled
    cdef public i64 changes
    cdef bytes _routed_key
    cdef int _routed_slot

    cpdef i64 now(self) noexcept
    @cython.locals(table=Table)
    cpdef get(self, bytes key)
    cpdef bytes string(self, bytes key)
    cpdef typed(self, bytes key, kind)
    cpdef peek(self, bytes key)
    cpdef find(self, bytes key)
    cpdef put(self, bytes key, value, bint keep_deadline=*)
    @cython.locals(table=Table)
    cpdef put_until(self, bytes key, value, i64 deadline)
    @cython.locals(table=Table)
    cpdef bint remove(self, bytes key) except -1
    cpdef set_deadline(self, bytes key, when)
    cpdef changed(self, bytes key, event_class, bytes event)
    cpdef shrunk(self, bytes key, Value value, event_class, bytes event)
    cpdef count_change(self, i64 count=*)
    cpdef bint is_recording(self) noexcept
    cpdef i64 deadline(self, bytes key) except? -2
    cpdef bint clear_deadline(self, bytes key) except -1
    cpdef record(self, list effect)
    cpdef signal(self, bytes key)
    cpdef notify(self, bytes key, event_class, bytes event)
    cpdef add_effect(self, int db, list effect)
    cpdef wake_waiters(self, bytes key)
    cpdef int route(self, bytes key) except -1
    cpdef int slot_of(self, bytes key) except -1
    cpdef Stripe stripe(self, int index)
    cpdef Table table(self, bytes key)
    cpdef Table table_in(self, int stripe)
    cpdef as_server(self, int db=*, bint writing=*)
    cpdef commit(self)
    cpdef changed_by_server(self, bytes key, i64 count=*)
    cdef _look_up(self, Table table, bytes key, i64 used_at)
    cdef bint _has_expired(self, Table table, bytes key) except -1
    cdef i64 _time_of_use(self) noexcept
    cdef _count_use(self, bytes key)
    cdef _count_read(self, bytes key, value)
    cdef _signal_gone_or_changed(self, bytes key)
