cimport cython
from keydbpy.engine.blocking cimport Blocking
from keydbpy.engine.client cimport Client
from keydbpy.engine.gates cimport Gates
from keydbpy.engine.hooks cimport Hooks
from keydbpy.engine.journal cimport Journal
from keydbpy.engine.stats cimport Stats
from keydbpy.engine.watches cimport Watches
from keydbpy.keyspace.keyspace cimport Stripe
from keydbpy.keyspace.table cimport Table
from shards.clock cimport Clock
from shards.locks cimport Holder
from shards.native cimport i64, item
from shards.routing cimport stripe_of

cdef object Value
cdef i64 KEEP_DEADLINE, NO_DEADLINE

@cython.final
cdef class Call:
    cdef readonly object dispatcher, engine
    cdef readonly Holder holder
    cdef readonly Stats stats
    cdef readonly Hooks hooks
    cdef readonly Gates gates
    cdef tuple _shards
    cdef Journal _journal
    cdef Watches _watches
    cdef Blocking _blocking
    cdef dict _services
    cdef Clock _clock
    cdef public Client client, origin
    cdef public int db, depth, locked_shard
    cdef public bint writing, retrying, recorded, owes
    cdef public i64 changes, unix_second, frozen_now
    cdef public bytes locked_key
    cdef public list effects, effect_databases, held_back

    cpdef i64 now(self) except? -1
    cpdef service(self, kind)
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
    cpdef shrunk(self, bytes key, value, event_class, bytes event)
    cpdef count_change(self, i64 count=*)
    cpdef record(self, list effect)
    cpdef signal(self, bytes key)
    cpdef notify(self, bytes key, event_class, bytes event)
    cpdef add_effect(self, int db, list effect)
    cpdef Stripe stripe(self, bytes key)
    cpdef Table table(self, bytes key)
    cpdef Table table_in(self, int shard_index)
    cpdef visit(self, Table table, bytes key, i64 now)
    cpdef changed_by_server(self, bytes key, i64 count=*)
    cdef _look_up(self, Table table, bytes key)
    cdef bint _has_expired(self, Table table, bytes key) except -1
    cdef _touch(self, Table table, bytes key)
    cdef _count_read(self, bytes key, value)
    cdef _signal_gone_or_changed(self, bytes key)
