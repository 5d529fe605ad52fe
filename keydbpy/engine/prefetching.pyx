"""The compiled twin of `prefetching.py`. A miss is about a quarter of a pipelined GET."""

from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from keydbpy.engine.command cimport Command
from keydbpy.keyspace.entries cimport Wanted, position_of, prefetch
from keydbpy.keyspace.keyspace cimport Stripe
from shards.locks cimport Holder
from shards.native cimport bit, i64
from shards.routing cimport stripe_of

cdef enum:
    # Going over a longer key a second time would cost more than its miss does.
    LONGEST_KEY = 256
    MOST_KEYS = 192

cdef struct Keys:
    size_t count
    i64 locks
    Wanted[MOST_KEYS] wanted
    int[MOST_KEYS] stripes


cpdef prefetch_keys(Dispatcher dispatcher, Client client, list requests):
    cdef Holder holder = dispatcher.unit.holder
    cdef Keys keys
    cdef PyObject* stripe
    cdef size_t index, count = 0
    keys.count = keys.locks = 0
    for index in range(len(requests)):
        note_keys(&keys, dispatcher, client, <list>PyList_GET_ITEM(requests, index))
    # One key over and over is in the cache already.
    if keys.count < 2:
        return
    holder.take_those_free(keys.locks)
    for index in range(keys.count):
        if holder.held & bit(keys.stripes[index]):
            stripe = PyTuple_GET_ITEM(dispatcher.call._stripes, keys.stripes[index])
            keys.wanted[count].table = PyList_GET_ITEM((<Stripe>stripe).tables, client.db)
            keys.wanted[count].position = keys.wanted[index].position
            count += 1
    prefetch(keys.wanted, count)
    holder.release()


cdef inline int note_keys(Keys* keys, Dispatcher dispatcher, Client client, list args) except -1:
    cdef Command command = dispatcher.find(client, args)
    cdef Py_ssize_t place, end
    if command is None or command.span is None:
        return 0
    place = command.span.first
    end = min(place + 1, len(args)) if command.sole_key else command.span.end(args)
    while place < end and keys.count < MOST_KEYS:
        note_key(keys, <bytes>PyList_GET_ITEM(args, place))
        place += command.span.step
    return 0


cdef inline int note_key(Keys* keys, bytes key) except -1:
    cdef i64 position
    if len(key) > LONGEST_KEY:
        return 0
    position = position_of(key)
    if keys.count == 0 or keys.wanted[keys.count - 1].position != position:
        keys.wanted[keys.count].position = position
        keys.stripes[keys.count] = stripe_of(key)
        keys.locks |= bit(keys.stripes[keys.count])
        keys.count += 1
    return 0
