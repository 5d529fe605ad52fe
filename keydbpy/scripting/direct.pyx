"""The compiled twin of `direct.py`, which says what it is for.

Lua raises an error, such as its memory limit, by a long jump. So whatever can raise one is
called only from `nogil` functions, which own no Python object, inside a protected call.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport PyObject
from libc.math cimport fabs
from libc.string cimport memcpy
from posix.dlfcn cimport RTLD_NOW, dlopen, dlsym

from keydbpy.protocol.replies cimport Status
from keydbpy.protocol.wire cimport digits_of
from keydbpy.scripting.host cimport Host

import os

from lupa import lua51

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

cdef double EXACT = 2.0**53

ctypedef struct Request:
    double slot, due, attempt
    PyObject* job_name
    PyObject* keys
    PyObject* args

cdef enum Kind:
    A_STRING, A_NUMBER, A_STATUS, A_LIST, A_FALSE, A_TOKEN

ctypedef struct Answer:
    Kind kind
    PyObject* payload
    double number
    bint is_error

cdef Api lua


cdef bint find_api() except -1:
    cdef void* library = dlopen(os.fsencode(lua51.__file__), RTLD_NOW)
    # In the order of the fields of `Api`.
    names = b"""call createtable gettop insert objlen pcall pushboolean pushcclosure
        pushlightuserdata pushlstring pushnil pushnumber pushvalue rawgeti rawseti setfield settop
        toboolean tolstring tonumber touserdata type""".split()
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
    return None if direct.state == NULL else direct.start


@cython.final
cdef class Direct:
    cdef State state
    cdef Host host
    # Keeps alive what an `Answer` points to.
    cdef object reply

    def __init__(self, host):
        self.host = host

    def start(self, double slot, bytes job_name, double due, double attempt, keys, args):
        cdef State state = self.state
        cdef int index, status, base = lua.gettop(state)
        if not (are_strings(keys) and are_strings(args)):
            raise TypeError("keys and arguments must be bytes")
        cdef Request request = Request(slot, due, attempt, NULL, <PyObject*>keys, <PyObject*>args)
        if job_name is not None:
            request.job_name = <PyObject*>job_name
        with nogil:
            lua.rawgeti(state, REGISTRY, START_KEY)
            lua.pushlightuserdata(state, &request)
            status = lua.pcall(state, 1, ALL_RESULTS, 0)
        self.reply = None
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
    cdef list args = []
    for index in range(1, count + 1):
        arg = scalar_at(state, index)
        if type(arg) is not bytes:
            arg = digits_of(arg) if type(arg) is int and fabs(arg) < EXACT else tokens.argument(arg)
        args.append(arg)
    (<Direct>direct).answer((<Direct>direct).host.send(args), answer)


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
    push_strings(state, request.keys)
    push_strings(state, request.args)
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
    send(lua.touserdata(state, UPVALUES - 1), state, count, &answer)
    if answer.kind == A_STRING:
        push_string(state, answer.payload)
    elif answer.kind == A_NUMBER:
        lua.pushnumber(state, answer.number)
    elif answer.kind == A_FALSE:
        lua.pushboolean(state, False)
    elif answer.kind == A_LIST:
        push_strings(state, answer.payload)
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


cdef void push_strings(State state, PyObject* strings) noexcept nogil:
    cdef int index
    lua.createtable(state, count_of(strings), 0)
    for index in range(count_of(strings)):
        push_string(state, item_of(strings, index))
        lua.rawseti(state, -2, index + 1)
