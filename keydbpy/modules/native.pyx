"""The compiled twin of `native.py`, which documents it."""

from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.errno cimport ERANGE, errno
from libc.stdio cimport snprintf
from libc.stdlib cimport free, malloc, strtold

cdef extern from *:
    r"""
    #include <stdarg.h>
    #ifdef __APPLE__
    #include <malloc/malloc.h>
    #define malloc_usable_size malloc_size
    #else
    #include <malloc.h>
    #endif

    typedef struct { const char *name; void *function; void **target; } Entry;

    /* The API promises that these never give NULL, and modules do not check. */
    static void *granted(void *block, size_t size) {
        if (block == NULL && size != 0) {
            fprintf(stderr, "a module could not allocate %zu bytes\n", size);
            abort();
        }
        return block;
    }
    static void *sure_malloc(size_t size) { return granted(malloc(size), size); }
    static void *sure_calloc(size_t count, size_t size) {
        return granted(calloc(count, size), count ? size : 0);
    }
    static void *sure_realloc(void *block, size_t size) {
        return granted(realloc(block, size), size);
    }
    static char *sure_strdup(const char *text) { return granted(strdup(text), 1); }

    static const Entry ALLOCATORS[] = {
        {"Alloc", sure_malloc}, {"Calloc", sure_calloc}, {"Realloc", sure_realloc},
        {"Strdup", sure_strdup}, {"TryAlloc", malloc}, {"TryCalloc", calloc},
        {"TryRealloc", realloc}, {"Free", free}, {"MallocSize", malloc_usable_size},
        {"MallocUsableSize", malloc_usable_size}, {NULL},
    };

    /* Every fixed argument is a pointer or an integer, so it travels as a word. */
    typedef void *Word;
    #define ADAPTER(name, parameters, last, ...) \
        static Word (*name##_target)(__VA_ARGS__, va_list *); \
        static Word name##_adapter(__VA_ARGS__, ...) { \
            va_list rest; \
            va_start(rest, last); \
            Word result = name##_target parameters; \
            va_end(rest); \
            return result; \
        }
    #define AFTER_TWO(name) ADAPTER(name, (a, b, &rest), b, Word a, Word b)
    #define AFTER_THREE(name) ADAPTER(name, (a, b, c, &rest), c, Word a, Word b, Word c)
    AFTER_TWO(CreateStringPrintf) AFTER_TWO(ReplyWithErrorFormat)
    AFTER_TWO(HashGet) AFTER_TWO(HashSet)
    AFTER_THREE(Call) AFTER_THREE(Replicate) AFTER_THREE(Log) AFTER_THREE(LogIOError)

    #define TAKES_LONG_DOUBLE(name) \
        static Word (*name##_target)(Word, long double *); \
        static Word name##_adapter(Word a, long double b) { return name##_target(a, &b); }
    TAKES_LONG_DOUBLE(ReplyWithLongDouble) TAKES_LONG_DOUBLE(SaveLongDouble)

    static Word (*CreateStringFromLongDouble_target)(Word, long double *, int);
    static Word CreateStringFromLongDouble_adapter(Word a, long double b, int c) {
        return CreateStringFromLongDouble_target(a, &b, c);
    }
    static Word (*LoadLongDouble_target)(Word, long double *);
    static long double LoadLongDouble_adapter(Word a) {
        long double number = 0;
        LoadLongDouble_target(a, &number);
        return number;
    }

    #define ENTRY(name) {#name, name##_adapter, (void **)&name##_target}
    static const Entry ADAPTERS[] = {
        ENTRY(CreateStringPrintf), ENTRY(ReplyWithErrorFormat), ENTRY(HashGet), ENTRY(HashSet),
        ENTRY(Call), ENTRY(Replicate), ENTRY(Log), ENTRY(LogIOError), ENTRY(ReplyWithLongDouble),
        ENTRY(SaveLongDouble), ENTRY(CreateStringFromLongDouble), ENTRY(LoadLongDouble), {NULL},
    };

    static size_t take_word(void *rest) { return va_arg(*(va_list *)rest, size_t); }
    static int print_into(char *out, size_t room, const char *pattern, void *rest) {
        va_list again;
        va_copy(again, *(va_list *)rest);
        int size = vsnprintf(out, room, pattern, again);
        va_end(again);
        return size;
    }
    """
    ctypedef struct Entry:
        const char* name
        void* function
        void** target
    const Entry* ALLOCATORS
    const Entry* ADAPTERS
    size_t take_word(void* rest)
    int print_into(char* out, size_t room, const char* pattern, void* rest)

IS_COMPILED = True


def allocators():
    cdef const Entry* entry = ALLOCATORS
    found = {}
    while entry.name != NULL:
        found[entry.name.decode()] = <size_t>entry.function
        entry += 1
    return found


def adapted(str name, size_t target):
    cdef const Entry* entry = ADAPTERS
    while entry.name != NULL:
        if entry.name.decode() == name:
            entry.target[0] = <void*>target
            return <size_t>entry.function
        entry += 1
    return target


def address_of(data):
    if isinstance(data, bytearray):
        return <size_t>PyByteArray_AS_STRING(data)
    return <size_t>PyBytes_AS_STRING(<bytes?>data)


def next_word(size_t arguments):
    return take_word(<void*>arguments)


def formatted(bytes pattern not None, size_t arguments):
    cdef int size = max(print_into(NULL, 0, pattern, <void*>arguments), 0)
    text = PyBytes_FromStringAndSize(NULL, size)
    if size:
        print_into(PyBytes_AS_STRING(text), size + 1, pattern, <void*>arguments)
    return text


def long_double_text(bytes pattern not None, size_t address):
    # The largest has 4,933 digits before its point.
    cdef char[5120] text
    snprintf(text, sizeof(text), pattern, (<long double*>address)[0])
    return <bytes>text


def parse_long_double(bytes text not None, size_t address):
    global errno
    cdef const char* start = text
    cdef char* end
    errno = 0
    cdef long double number = strtold(start, &end)
    is_out_of_range = errno == ERANGE and (number == 0 or number + 1 == number)
    if not text[:1].strip() or end != start + len(text) or number != number or is_out_of_range:
        return False
    (<long double*>address)[0] = number
    return True


def allocate(size_t size):
    cdef void* block = malloc(max(size, 1))
    if block == NULL:
        raise MemoryError
    return <size_t>block


def release(size_t address):
    free(<void*>address)
