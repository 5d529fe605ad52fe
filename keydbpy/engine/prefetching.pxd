cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.engine.client cimport Client
from keydbpy.engine.command cimport Command
from keydbpy.engine.dispatcher cimport Dispatcher
from shards.locks cimport Holder
from shards.native cimport bit, i64, item
from shards.routing cimport stripe_of

cdef Py_ssize_t _LONGEST_KEY, _MOST_KEYS

@cython.locals(
    named=list, stripes=list, args=list, command=Command, index=Py_ssize_t, stripe=int, step=int,
    wanted=i64, call=Call, holder=Holder,
)
cpdef prefetch(Dispatcher dispatcher, Client client, list requests)
