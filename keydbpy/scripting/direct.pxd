# The part of Lua 5.1's C interface that `direct.pyx` uses, as pointers into lupa's library.

ctypedef void* State
ctypedef int (*CFunction)(State) noexcept nogil

ctypedef struct Api:
    void (*call)(State, int, int) noexcept nogil
    void (*createtable)(State, int, int) noexcept nogil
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
    REGISTRY = -10000
    # Upvalue n of the running C function is at this index minus n.
    UPVALUES = -10002
