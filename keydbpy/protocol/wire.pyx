# cython: cdivision=True
"""The compiled twin of `wire.py`, which documents each operation."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.list cimport PyList_GET_ITEM, PyList_New, PyList_SET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.string cimport memchr, memcmp, memcpy

import threading

cdef extern from "Python.h":
    """
    #define set_size(list, size) Py_SET_SIZE((PyVarObject*)(list), size)
    #define is_sole(object) (Py_REFCNT(object) == 1)
    #define forget_hash(string) (((PyBytesObject*)(string))->ob_shash = -1)
    static _Thread_local PyObject* recycled;
    """
    PyTypeObject PyBytes_Type
    bint is_sole(PyObject*)
    void forget_hash(PyObject*)
    # Borrowed from `thread_data`.
    PyObject* recycled
    void Py_SET_SIZE "set_size"(object, Py_ssize_t)

cdef enum:
    MAX_PLAIN_COUNT = 1024
    MAX_PLAIN_LENGTH = 1024 * 1024
    MAX_BYTES_AHEAD = 16 * 1024
    MAX_DIGITS = 7
    MAX_HEADER = 24
    RECYCLED = 2 * MAX_AHEAD
    MAX_RECYCLED_COUNT = 32
    MAX_RECYCLED_LENGTH = 256
    KEPT_CAPACITY = 32 * 1024
    PIECE = 128 * 1024
    WORTH_ATTACHING = 1024


class OverLimitError(Exception):
    pass


@cython.final
cdef class Buffer:
    def __init__(self, bint in_pieces=False):
        self._in_pieces = in_pieces

    def __dealloc__(self):
        PyMem_Free(self._bytes)

    def __len__(self):
        return self._size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self._bytes, self._size, True, flags)

    cdef inline char* _room(self, Py_ssize_t more) except NULL:
        if self._size + more >= self._capacity:
            self._grow(more)
        return self._bytes + self._size

    cdef int _grow(self, Py_ssize_t more) except -1:
        cdef Py_ssize_t capacity = self._capacity + self._capacity // 2
        cdef char* grown
        if self._in_pieces and self._size + more > PIECE:
            if 0 < self.limit <= self.size() + more:
                raise OverLimitError
            self._finish_piece()
        if self._in_pieces:
            capacity = min(capacity, PIECE)
        capacity = max(capacity, self._size + more + 256)
        grown = <char*>PyMem_Realloc(self._bytes, capacity)
        if grown == NULL:
            raise MemoryError
        self._bytes = grown
        self._capacity = capacity
        return 0

    cdef inline bint _attaches(self, Py_ssize_t length) except -1:
        if length < WORTH_ATTACHING or not self._in_pieces or self._size + length <= PIECE:
            return False
        if 0 < self.limit <= self.size() + length:
            raise OverLimitError
        return True

    cdef _add_piece(self, bytes piece):
        if self._pieces is None:
            self._pieces = []
        self._pieces.append(piece)
        self._pieces_size += len(piece)

    cdef _finish_piece(self):
        if self._size:
            self._add_piece(self.take())

    cpdef attach(self, bytes data):
        self._finish_piece()
        self._add_piece(data)

    cpdef bint has_pieces(self) noexcept:
        return self._pieces is not None

    cpdef list take_pieces(self):
        self._finish_piece()
        pieces, self._pieces, self._pieces_size = self._pieces, None, 0
        return pieces or []

    cpdef Py_ssize_t size(self) noexcept:
        return self._pieces_size + self._size

    cpdef write(self, bytes data):
        cdef Py_ssize_t length = len(data)
        if self._attaches(length):
            self.attach(data)
            return
        memcpy(self._room(length), PyBytes_AS_STRING(data), length)
        self._size += length

    cpdef header(self, int kind, long long number):
        cdef char* end = put_header(self._room(MAX_HEADER), kind, number)
        self._size = end - self._bytes

    cpdef bulk(self, bytes data):
        cdef Py_ssize_t length = len(data)
        cdef char* out
        if self._attaches(length):
            self.header(c"$", length)
            self.attach(data)
            self.write(b"\r\n")
            return
        out = put_header(self._room(MAX_HEADER + length + 2), c"$", length)
        memcpy(out, PyBytes_AS_STRING(data), length)
        out[length] = c"\r"
        out[length + 1] = c"\n"
        self._size = out + length + 2 - self._bytes

    cpdef command(self, list args):
        self.header(c"*", len(args))
        for arg in args:
            self.bulk(arg)

    cpdef cut(self, Py_ssize_t size):
        self._size = min(max(size, 0), self._size)

    cpdef bytes take(self, Py_ssize_t start=0):
        start = min(max(start, 0), self._size)
        cdef bytes data = PyBytes_FromStringAndSize(self._bytes + start, self._size - start)
        self._size = 0
        if self._capacity > KEPT_CAPACITY:
            PyMem_Free(self._bytes)
            self._bytes = NULL
            self._capacity = 0
        return data


cdef inline char* put_header(char* out, int kind, long long number) noexcept:
    cdef char[MAX_HEADER] digits
    cdef int count = 0
    cdef unsigned long long rest = number
    out[0] = kind
    out += 1
    if rest < 100:
        if rest >= 10:
            out[0] = c"0" + rest // 10
            out += 1
        out[0], out[1], out[2] = c"0" + rest % 10, c"\r", c"\n"
        return out + 3
    if number < 0:
        rest = 0 - rest
        out[0] = c"-"
        out += 1
    while count == 0 or rest:
        digits[count] = c"0" + rest % 10
        rest //= 10
        count += 1
    while count:
        count -= 1
        out[0] = digits[count]
        out += 1
    out[0] = c"\r"
    out[1] = c"\n"
    return out + 2


@cython.final
cdef class Scanner:
    def __init__(self):
        self.data = b""

    cpdef start(self, bytes data):
        self.data = data
        self.position = 0
        self._ahead = None
        # The first few are the likeliest to be in the cache.
        (<Recycled>own_recycled()).next = 0

    cpdef list look_ahead(self):
        cdef Py_ssize_t position = self.position
        if self._ahead is not None or position == len(self.data):
            return None
        cdef list ahead = PyList_New(MAX_AHEAD)
        # Empty, with room for all.
        Py_SET_SIZE(ahead, 0)
        self._starts[0] = position
        while len(ahead) < MAX_AHEAD and position - self.position < MAX_BYTES_AHEAD:
            args = self._read(&position)
            if args is None:
                break
            ahead.append(args)
            self._starts[len(ahead)] = position
        self._ahead = ahead or None
        self._next = 0
        return self._ahead

    cpdef Py_ssize_t line_end(self) except -2:
        cdef const char* start = PyBytes_AS_STRING(self.data)
        cdef Py_ssize_t left = max(len(self.data) - self.position, 0)
        cdef const char* found = <const char*>memchr(start + self.position, c"\n", left)
        return -1 if found == NULL else found - start

    cpdef list plain_request(self):
        if self._ahead is None or self._starts[self._next] != self.position:
            self._ahead = None
            return self._read(&self.position)
        args = self._ahead[self._next]
        self._next += 1
        self.position = self._starts[self._next]
        if self._next == len(self._ahead):
            self._ahead = None
        return args

    cdef list _read(self, Py_ssize_t* position):
        cdef const char* start = PyBytes_AS_STRING(self.data)
        cdef const char* end = start + len(self.data)
        cdef const char* at = start + position[0]
        cdef Py_ssize_t index, length, count = read_header(&at, end, c"*")
        cdef bytes arg
        if not 0 < count <= MAX_PLAIN_COUNT:
            return None
        cdef list args = recycled_list(count)
        cdef Py_ssize_t longest = 0
        for index in range(count):
            length = read_header(&at, end, c"$")
            if not 0 <= length <= MAX_PLAIN_LENGTH or end - at < length + 2:
                return None
            if not overwrite(PyList_GET_ITEM(args, index), at, length):
                arg = PyBytes_FromStringAndSize(at, length)
                Py_XDECREF(PyList_GET_ITEM(args, index))
                Py_INCREF(arg)
                PyList_SET_ITEM(args, index, arg)
            longest = max(longest, length)
            at += length + 2
        position[0] = at - start
        if count <= MAX_RECYCLED_COUNT and longest <= MAX_RECYCLED_LENGTH:
            keep_for_recycling(args)
        return args


# Allocating and freeing a request's list and strings was an eighth of a pipelined GET. So each
# thread keeps its latest small requests, and writes over whatever no one else has kept of them.

@cython.final
cdef class Recycled:
    cdef list requests
    cdef Py_ssize_t next


cdef object thread_data = threading.local()


cdef inline PyObject* own_recycled() except NULL:
    global recycled
    cdef Recycled made
    if recycled == NULL:
        made = thread_data.recycled = Recycled()
        made.requests = [None] * RECYCLED
        recycled = <PyObject*>made
    return recycled


cdef inline list recycled_list(Py_ssize_t count):
    """Its items are NULL, or an earlier request's."""
    cdef PyObject* own = own_recycled()
    cdef list requests = (<Recycled>own).requests
    cdef PyObject* old = PyList_GET_ITEM(requests, (<Recycled>own).next)
    if old == <PyObject*>None or not is_sole(old) or len(<list>old) != count:
        return PyList_New(count)
    Py_INCREF(None)
    PyList_SET_ITEM(requests, (<Recycled>own).next, None)
    args = <list>old
    Py_XDECREF(old)
    return args


cdef inline int keep_for_recycling(list args) except -1:
    cdef PyObject* own = own_recycled()
    cdef PyObject* old = PyList_GET_ITEM((<Recycled>own).requests, (<Recycled>own).next)
    Py_INCREF(args)
    PyList_SET_ITEM((<Recycled>own).requests, (<Recycled>own).next, args)
    (<Recycled>own).next = ((<Recycled>own).next + 1) % RECYCLED
    Py_XDECREF(old)
    return 0


cdef inline bint overwrite(PyObject* old, const char* text, Py_ssize_t length) noexcept:
    """Returns whether `old` now has this text."""
    if old == NULL or old.ob_type != &PyBytes_Type or len(<bytes>old) != length:
        return False
    if not is_sole(old):
        return memcmp(PyBytes_AS_STRING(<bytes>old), text, length) == 0
    memcpy(PyBytes_AS_STRING(<bytes>old), text, length)
    forget_hash(old)
    return True


cdef inline Py_ssize_t read_header(const char** cursor, const char* end, char kind) noexcept:
    """The line's number, or -1. Moves the cursor to the next line."""
    cdef const char* first = cursor[0] + 1
    cdef const char* at = first
    cdef Py_ssize_t number = 0
    if end - first < 3 or first[-1] != kind:
        return -1
    if first[1] == c"\r" and first[2] == c"\n" and c"0" <= first[0] <= c"9":
        cursor[0] = first + 3
        return first[0] - c"0"
    while at < end and at - first < MAX_DIGITS and c"0" <= at[0] <= c"9":
        number = number * 10 + (at[0] - c"0")
        at += 1
    if at == first or end - at < 2 or at[0] != c"\r" or at[1] != c"\n":
        return -1
    if first[0] == c"0" and at - first > 1:
        return -1
    cursor[0] = at + 2
    return number


cpdef long small_number(bytes text) except -2:
    cdef Py_ssize_t position, length = len(text)
    cdef const char* digits = PyBytes_AS_STRING(text)
    cdef long number = 0
    if not 0 < length <= 18 or (digits[0] == c"0" and length > 1):
        return -1
    for position in range(length):
        if not c"0" <= digits[position] <= c"9":
            return -1
        number = number * 10 + (digits[position] - c"0")
    return number


cpdef bytes digits_of(long long number):
    cdef char[MAX_HEADER] line
    cdef char* end = put_header(line, c":", number)
    return PyBytes_FromStringAndSize(&line[1], end - &line[1] - 2)
