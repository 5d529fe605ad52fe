"""The compiled twin of `direct.py`, which says what it is for.

Lua raises an error, such as its memory limit, by a long jump. So whatever can raise one is
called only from `nogil` functions, which own no Python object, inside a protected call.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.math cimport fabs
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy
from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym

from keydbpy.protocol.replies cimport Status
from keydbpy.protocol.wire cimport digits_of

import os

from lupa import lua51

from keydbpy.config.settings.general import gil_enabled
from keydbpy.scripting import tokens

# For strings, lists and tuples that no other thread can change.
cdef extern from "Python.h" nogil:
    const char* text_of "PyBytes_AS_STRING"(PyObject*)
    Py_ssize_t size_of "PyBytes_GET_SIZE"(PyObject*)
    Py_ssize_t count_of "PySequence_Fast_GET_SIZE"(PyObject*)
    PyObject* item_of "PySequence_Fast_GET_ITEM"(PyObject*, Py_ssize_t)

cdef enum:
    # A larger command has to be checked against the memory limit.
    MAX_COMMAND_BYTES = 1024 * 1024
    # Where the registry keeps the function that starts a script. lupa's own keys are positive.
    START_KEY = -51
    NAMES = 61
    LONGEST_NAME = 32
    KEYS_COMPARED = 4
    # As `_PULLED_AT_ONCE` in host.py, which says why.
    PUSHED_AT_ONCE = 250
    # For each state. They count towards its memory limit.
    MOST_RECYCLED_BYTES = 256 * 1024

cdef double EXACT = 2.0**53
cdef bint HAS_GIL = gil_enabled()

ctypedef struct Request:
    double slot, due, attempt
    PyObject* job_name
    PyObject* keys
    PyObject* args
    void* direct

cdef Api lua


cdef bint find_api() except -1:
    cdef void* library = dlopen(os.fsencode(lua51.__file__), RTLD_NOW)
    # In the order of the fields of `Api`.
    names = b"""call createtable error gc getallocf gettop insert objlen pcall pushboolean
        pushcclosure pushlightuserdata pushlstring pushnil pushnumber pushvalue rawgeti rawseti
        setallocf setfield settop toboolean tolstring tonumber touserdata type""".split()
    cdef void** functions = <void**>&lua
    assert len(names) * sizeof(void*) == sizeof(Api)
    for index, name in enumerate(names):
        functions[<int>index] = NULL if library == NULL else dlsym(library, b"lua_" + name)
        if functions[<int>index] == NULL:
            return False
    return True


cdef bint has_api = find_api()


def connect(Host host, open_library):
    cdef Direct direct = Direct(host)
    cdef void* address = <void*>direct
    if has_api:
        open_library(os.fsencode(__file__), (<char*>&address)[: sizeof(address)])
    if direct.state == NULL:
        return None
    direct.recycler = start_recycling(direct.state)
    return direct


@cython.final
cdef class Direct:
    def __init__(self, host):
        self.host = host
        self.names = [b""] * NAMES

    cpdef start(self, double slot, bytes job_name, double due, double attempt, keys, args):
        cdef State state = self.state
        cdef int index, status, base = lua.gettop(state)
        if not (are_strings(keys) and are_strings(args)):
            raise TypeError("keys and arguments must be bytes")
        cdef Request request = Request(
            slot, due, attempt, NULL, <PyObject*>keys, <PyObject*>args, <void*>self
        )
        if job_name is not None:
            request.job_name = <PyObject*>job_name
        self.keys = keys
        lua.rawgeti(state, REGISTRY, START_KEY)
        lua.pushlightuserdata(state, &request)
        if HAS_GIL:
            with nogil:
                status = lua.pcall(state, 1, ALL_RESULTS, 0)
        else:
            status = lua.pcall(state, 1, ALL_RESULTS, 0)
        self.reply = self.keys = None
        try:
            if status:
                failure = lua51.LuaMemoryError if status == OUT_OF_MEMORY else lua51.LuaError
                message = scalar_at(state, -1)
                raise failure(message.decode("latin-1") if type(message) is bytes else message)
            if lua.gettop(state) == base + 1:
                return scalar_at(state, -1)
            return tuple([scalar_at(state, index + 1) for index in range(base, lua.gettop(state))])
        finally:
            lua.settop(state, base)

    cpdef Py_ssize_t memory_used(self) noexcept:
        return <Py_ssize_t>lua.gc(self.state, KILOBYTES_IN_USE, 0) * 1024

    cpdef drop_spare_memory(self):
        drop_recycled(self.recycler)

    cdef bytes string(self, int position, const char* text, size_t size):
        """A name or a key is as a rule an object that exists, whose hash and stripe are known."""
        cdef Py_ssize_t index
        if position == 0 and 0 < size <= LONGEST_NAME:
            index = (size * 7 + <unsigned char>text[0] * 3 + <unsigned char>text[size // 2]) % NAMES
            if not is_same(item_of(<PyObject*>self.names, index), text, size):
                self.names[index] = PyBytes_FromStringAndSize(text, size)
            return <bytes>item_of(<PyObject*>self.names, index)
        if position == 1 and self.keys is not None:
            for index in range(min(count_of(<PyObject*>self.keys), KEYS_COMPARED)):
                if is_same(item_of(<PyObject*>self.keys, index), text, size):
                    return <bytes>item_of(<PyObject*>self.keys, index)
        return PyBytes_FromStringAndSize(text, size)

    cdef answer(self, reply, Answer* answer):
        self.reply = reply
        if type(reply) is bytes:
            answer[0] = Answer(A_STRING, <PyObject*>reply, 0, False)
        elif type(reply) is Status:
            answer[0] = Answer(A_STATUS, <PyObject*>(<Status>reply).text, 0, False)
        elif type(reply) is int and fabs(reply) < EXACT:
            answer[0] = Answer(A_NUMBER, NULL, reply, False)
        elif reply is None and self.host.run.client.protocol == 2:
            answer[0] = Answer(A_FALSE, NULL, 0, False)
        elif type(reply) is list and are_strings(reply):
            answer[0] = Answer(A_LIST, <PyObject*>reply, 0, False)
        else:
            is_error, token = self.host.hold(reply)
            answer[0] = Answer(A_TOKEN, NULL, token, is_error)


cdef inline bint is_same(PyObject* string, const char* text, size_t size) noexcept:
    return <size_t>size_of(string) == size and memcmp(text_of(string), text, size) == 0


cdef bint are_strings(sequence) noexcept:
    cdef Py_ssize_t index
    if type(sequence) is not list and type(sequence) is not tuple:
        return False
    for index in range(count_of(<PyObject*>sequence)):
        if type(<object>item_of(<PyObject*>sequence, index)) is not bytes:
            return False
    return True


cdef scalar_at(State state, int index):
    """As lupa would give it: a whole number is an `int`."""
    cdef int kind = lua.type(state, index)
    cdef size_t size
    cdef const char* text
    cdef double number
    if kind == STRING:
        text = lua.tolstring(state, index, &size)
        return PyBytes_FromStringAndSize(text, size)
    if kind == NUMBER:
        number = lua.tonumber(state, index)
        if fabs(number) < 2.0**63 and number == <long long>number:
            return <long long>number
        return number
    return lua.toboolean(state, index) != 0 if kind == BOOLEAN else None


cdef void send(void* direct, State state, int count, Answer* answer) noexcept with gil:
    """Run the command that is on Lua's stack. Should that fail, `answer` stays as it was."""
    cdef int index
    cdef size_t size
    cdef const char* text
    cdef list args = PyList_New(count)
    for index in range(count):
        if lua.type(state, index + 1) == STRING:
            text = lua.tolstring(state, index + 1, &size)
            arg = (<Direct>direct).string(index, text, size)
        else:
            arg = scalar_at(state, index + 1)
            arg = digits_of(arg) if type(arg) is int and fabs(arg) < EXACT else tokens.argument(arg)
        Py_INCREF(arg)
        PyList_SET_ITEM(args, index, arg)
    (<Direct>direct).answer((<Direct>direct).host.send(args), answer)


cdef bint must_stop(void* direct) noexcept with gil:
    return (<Direct>direct).host.run.must_stop()


# Lua frees its garbage in bursts, which overflow malloc's own cache: that was 8% of a script.

cdef Recycler* start_recycling(State state) except NULL:
    cdef Recycler* recycler = <Recycler*>calloc(1, sizeof(Recycler))
    if recycler == NULL:
        raise MemoryError
    recycler.state = state
    recycler.inner = lua.getallocf(state, &recycler.inner_data)
    lua.setallocf(state, allocate, recycler)
    return recycler


cdef void* allocate(void* data, void* block, size_t old, size_t new) noexcept nogil:
    cdef Recycler* recycler = <Recycler*>data
    if block == NULL and new <= LARGEST_RECYCLED and recycler.free[new] != NULL:
        block = recycler.free[new]
        recycler.free[new] = (<void**>block)[0]
        recycler.kept -= new
        return block
    if new == 0 and block != NULL and sizeof(void*) <= old <= LARGEST_RECYCLED:
        if recycler.kept < MOST_RECYCLED_BYTES:
            (<void**>block)[0] = recycler.free[old]
            recycler.free[old] = block
            recycler.kept += old
            return NULL
    if block != recycler.state:
        return recycler.inner(recycler.inner_data, block, old, new)
    # The state's own block is the last that it frees.
    drop_recycled(recycler)
    recycler.inner(recycler.inner_data, block, old, new)
    free(recycler)
    return NULL


cdef void drop_recycled(Recycler* recycler) noexcept nogil:
    cdef size_t size
    cdef void* block
    for size in range(LARGEST_RECYCLED + 1):
        while recycler.free[size] != NULL:
            block = recycler.free[size]
            recycler.free[size] = (<void**>block)[0]
            recycler.inner(recycler.inner_data, block, size, 0)
    recycler.kept = 0


# The functions that Lua calls.

cdef int STOP = tokens.STOP

cdef extern from *:
    """
    static int (*keydbpy_opener)(void*);
    __attribute__((visibility("default"))) int keydbpy_open(void* state) {
        return keydbpy_opener(state);
    }
    """
    CFunction keydbpy_opener


cdef int open_library(State state) noexcept nogil:
    """(address, run, call, pcall, received) gives the direct `redis.call` and `redis.pcall`."""
    cdef void* direct
    cdef int raises
    memcpy(&direct, lua.tolstring(state, 1, NULL), sizeof(direct))
    lua.pushvalue(state, 2)
    lua.pushcclosure(state, start, 1)
    lua.rawseti(state, REGISTRY, START_KEY)
    for raises in range(1, -1, -1):
        lua.pushlightuserdata(state, direct)
        lua.pushvalue(state, 3 if raises else 4)
        lua.pushvalue(state, 5)
        lua.pushboolean(state, raises)
        lua.pushcclosure(state, command, 4)
    (<Direct>direct).state = state
    return 2


keydbpy_opener = open_library


cdef int start(State state) noexcept nogil:
    cdef Request* request = <Request*>lua.touserdata(state, 1)
    lua.pushvalue(state, UPVALUES - 1)
    lua.pushnumber(state, request.slot)
    if request.job_name == NULL:
        lua.pushnil(state)
    else:
        push_string(state, request.job_name)
    lua.pushnumber(state, request.due)
    lua.pushnumber(state, request.attempt)
    if not (
        push_strings(state, request.keys, request.direct)
        and push_strings(state, request.args, request.direct)
    ):
        lua.pushlstring(state, "stopped", 7)
        return lua.error(state)
    lua.call(state, 6, ALL_RESULTS)
    return lua.gettop(state) - 1


cdef int command(State state) noexcept nogil:
    """Its upvalues: the `Direct`, the usual `redis.call`, `received`, and whether it raises."""
    cdef int count = lua.gettop(state)
    cdef Answer answer = Answer(A_TOKEN, NULL, STOP, False)
    if not is_plain_command(state, count):
        lua.pushvalue(state, UPVALUES - 2)
        lua.insert(state, 1)
        lua.call(state, count, 1)
        return 1
    cdef void* direct = lua.touserdata(state, UPVALUES - 1)
    send(direct, state, count, &answer)
    if answer.kind == A_LIST:
        if push_strings(state, answer.payload, direct):
            return 1
        answer = Answer(A_TOKEN, NULL, STOP, False)
    if answer.kind == A_STRING:
        push_string(state, answer.payload)
    elif answer.kind == A_NUMBER:
        lua.pushnumber(state, answer.number)
    elif answer.kind == A_FALSE:
        lua.pushboolean(state, False)
    elif answer.kind == A_STATUS:
        lua.createtable(state, 0, 1)
        push_string(state, answer.payload)
        lua.setfield(state, -2, "ok")
    else:
        lua.pushvalue(state, UPVALUES - 3)
        lua.pushvalue(state, UPVALUES - 4)
        lua.pushboolean(state, answer.is_error)
        lua.pushnumber(state, answer.number)
        lua.call(state, 3, 1)
    return 1


cdef bint is_plain_command(State state, int count) noexcept nogil:
    cdef size_t size = 0
    cdef int index, kind
    for index in range(1, count + 1):
        kind = lua.type(state, index)
        if kind == STRING:
            size += lua.objlen(state, index)
        elif kind != NUMBER:
            return False
    return count > 0 and size <= MAX_COMMAND_BYTES


cdef inline void push_string(State state, PyObject* string) noexcept nogil:
    lua.pushlstring(state, text_of(string), size_of(string))


cdef bint push_strings(State state, PyObject* strings, void* direct) noexcept nogil:
    """False if the run was stopped meanwhile."""
    cdef int index
    lua.createtable(state, count_of(strings), 0)
    for index in range(count_of(strings)):
        if index % PUSHED_AT_ONCE == PUSHED_AT_ONCE - 1 and must_stop(direct):
            return False
        push_string(state, item_of(strings, index))
        lua.rawseti(state, -2, index + 1)
    return True
