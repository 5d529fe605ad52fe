cimport cython
from cpython.ref cimport PyObject
from keydbpy.scripting.host cimport Host

# The part of Lua 5.1's C interface that `direct.pyx` uses, as pointers into lupa's library.

ctypedef void* State
ctypedef int (*CFunction)(State) noexcept nogil
ctypedef void* (*Allocate)(void*, void*, size_t, size_t) noexcept nogil

ctypedef struct Api:
    void (*call)(State, int, int) noexcept nogil
    void (*createtable)(State, int, int) noexcept nogil
    int (*error)(State) noexcept nogil
    int (*gc)(State, int, int) noexcept nogil
    Allocate (*getallocf)(State, void**) noexcept nogil
    int (*gettop)(State) noexcept nogil
    void (*insert)(State, int) noexcept nogil
    size_t (*objlen)(State, int) noexcept nogil
    int (*pcall)(State, int, int, int) noexcept nogil
    void (*pushboolean)(State, int) noexcept nogil
    void (*pushcclosure)(State, CFunction, int) noexcept nogil
    void (*pushlightuserdata)(State, void*) noexcept nogil
    void (*pushlstring)(State, const char*, size_t) noexcept nogil
    void (*pushnil)(State) noexcept nogil
    void (*pushnumber)(State, double) noexcept nogil
    void (*pushvalue)(State, int) noexcept nogil
    void (*rawgeti)(State, int, int) noexcept nogil
    void (*rawseti)(State, int, int) noexcept nogil
    void (*setallocf)(State, Allocate, void*) noexcept nogil
    void (*setfield)(State, int, const char*) noexcept nogil
    void (*settop)(State, int) noexcept nogil
    int (*toboolean)(State, int) noexcept nogil
    const char* (*tolstring)(State, int, size_t*) noexcept nogil
    double (*tonumber)(State, int) noexcept nogil
    void* (*touserdata)(State, int) noexcept nogil
    int (*type)(State, int) noexcept nogil

cdef enum:
    BOOLEAN = 1
    NUMBER = 3
    STRING = 4
    ALL_RESULTS = -1
    OUT_OF_MEMORY = 4
    KILOBYTES_IN_USE = 3
    REGISTRY = -10000
    # Upvalue n of the running C function is at this index minus n.
    UPVALUES = -10002

cdef enum:
    LARGEST_RECYCLED = 192

# Freed blocks by their exact size, each linked to the next, in front of lupa's allocator.
ctypedef struct Recycler:
    Allocate inner
    void* inner_data
    State state
    size_t kept
    void* free[LARGEST_RECYCLED + 1]

cdef enum Kind:
    A_STRING, A_NUMBER, A_STATUS, A_LIST, A_FALSE, A_TOKEN

ctypedef struct Answer:
    Kind kind
    PyObject* payload
    double number
    bint is_error

@cython.final
cdef class Direct:
    cdef State state
    cdef Recycler* recycler
    cdef Host host
    # Keeps alive what an `Answer` points to.
    cdef object reply
    # The running script's keys, and the names of recent commands.
    cdef object keys
    cdef list names
    cpdef start(self, double slot, bytes job_name, double due, double attempt, keys, args)
    cpdef Py_ssize_t memory_used(self) noexcept
    cpdef drop_spare_memory(self)
    cdef bytes string(self, int position, const char* text, size_t size)
    cdef answer(self, reply, Answer* answer)
