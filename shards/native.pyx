"""The compiled twin of `native.py`, which documents each operation."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.errno cimport EAGAIN, EINTR, errno
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memchr
from posix.time cimport CLOCK_MONOTONIC, CLOCK_REALTIME, clock_gettime, timespec

import os

cdef extern from "<pthread.h>" nogil:
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_destroy(pthread_mutex_t*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_trylock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)

cdef extern from "<sys/socket.h>" nogil:
    Py_ssize_t recv(int, void*, size_t, int)
    Py_ssize_t send(int, const void*, size_t, int)

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define keydbpy_relax() __builtin_ia32_pause()
    #elif defined(__aarch64__)
    #define keydbpy_relax() __asm__ volatile("isb")
    #else
    #define keydbpy_relax()
    #endif
    /* Uncompiled callers need functions in place of the macros of the .pxd. */
    static int (keydbpy_highest_bit)(int64_t mask) { return keydbpy_highest_bit(mask); }
    static int64_t (keydbpy_bit)(int number) { return keydbpy_bit(number); }
    #ifdef Py_GIL_DISABLED
    #define KEYDBPY_LATCH_SPINS 500
    #else
    #define KEYDBPY_LATCH_SPINS 0
    #endif
    """
    void relax "keydbpy_relax"()
    # About ten microseconds, or two small scripts. With the GIL the holder cannot be running.
    const int LATCH_SPINS "KEYDBPY_LATCH_SPINS"
    const int __ATOMIC_RELAXED, __ATOMIC_SEQ_CST
    int __atomic_load_n(int*, int)
    int __atomic_fetch_or(int*, int, int)
    int __atomic_fetch_and(int*, int, int)
    int __sync_val_compare_and_swap(int*, int, int)

cdef enum:
    SPINS = 100
    # Between two tries, so that a waiter does not keep the lock's cache line from its holder.
    PAUSE = 100
    STACK_READ = 16384


@cython.final
cdef class Lock:
    def __cinit__(self):
        pthread_mutex_init(&self._mutex, NULL)

    def __dealloc__(self):
        pthread_mutex_destroy(&self._mutex)

    cpdef acquire(self):
        if not self.acquire_promptly():
            with nogil:
                pthread_mutex_lock(&self._mutex)

    cpdef bint acquire_promptly(self) noexcept:
        cdef int spin
        cdef volatile int pause
        for spin in range(SPINS):
            if pthread_mutex_trylock(&self._mutex) == 0:
                return True
            pause = 0
            while pause < PAUSE:
                pause += 1
        return False

    cpdef release(self):
        pthread_mutex_unlock(&self._mutex)

    def __enter__(self):
        self.acquire()

    def __exit__(self, kind, error, traceback):
        self.release()


@cython.final
cdef class Latches:
    def __cinit__(self, int count):
        if count > MAX_LATCHES:
            raise ValueError(count)

    cdef inline int* _word(self, int index) noexcept:
        return &self._words[((index & (MAX_LATCHES - 1)) + 1) * LATCH_STRIDE]

    cpdef bint seize(self, int index) noexcept:
        cdef int* word = self._word(index)
        cdef int spins = LATCH_SPINS
        cdef int seen = __sync_val_compare_and_swap(word, 0, 1)
        while seen == 1 and spins:
            spins -= 1
            relax()
            seen = __atomic_load_n(word, __ATOMIC_RELAXED)
            if seen == 0:
                seen = __sync_val_compare_and_swap(word, 0, 1)
        return seen == 0

    cpdef bint seize_at_once(self, int index) noexcept:
        return __sync_val_compare_and_swap(self._word(index), 0, 1) == 0

    cpdef int mark(self, int index, int bits) noexcept:
        return __atomic_fetch_or(self._word(index), bits, __ATOMIC_SEQ_CST)

    cpdef int unmark(self, int index, int bits) noexcept:
        return __atomic_fetch_and(self._word(index), ~bits, __ATOMIC_SEQ_CST)


@cython.final
cdef class Counters:
    def __cinit__(self, size_t count):
        self._cells = <i64*>calloc(count + 1, sizeof(i64))
        if self._cells == NULL:
            raise MemoryError
        self._count = count

    def __dealloc__(self):
        free(self._cells)

    cdef inline i64* _cell(self, i64 index) except NULL:
        if <size_t>index >= self._count:
            raise IndexError(index)
        return self._cells + index

    cpdef i64 get(self, i64 index) except? -1:
        return self._cell(index)[0]

    cpdef put(self, i64 index, i64 value):
        self._cell(index)[0] = value

    cpdef add(self, i64 index, i64 amount):
        cdef i64* cell = self._cell(index)
        cell[0] += amount


cpdef i64 unix_microseconds() noexcept:
    cdef timespec now
    clock_gettime(CLOCK_REALTIME, &now)
    return <i64>now.tv_sec * 1_000_000 + <unsigned long>now.tv_nsec // 1000


cpdef double monotonic_seconds() noexcept:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + now.tv_nsec * 1e-9


# The CRC of a byte that n zeros follow. With these, four bytes are looked up side by side.
cdef unsigned short[4][256] crc_of_byte


cdef fill_crc_tables():
    from binascii import crc_hqx

    for zeros in range(4):
        for byte in range(256):
            crc_of_byte[zeros][byte] = crc_hqx(bytes([byte] + [0] * zeros), 0)


fill_crc_tables()


cpdef int tag_crc16(bytes key) except -1:
    cdef Py_ssize_t size = len(key)
    cdef const char* start = PyBytes_AS_STRING(key)
    cdef const char* tag = <const char*>memchr(start, c"{", size)
    cdef const char* end = NULL
    if tag != NULL:
        end = <const char*>memchr(tag, c"}", start + size - tag)
    if end != NULL and end > tag + 1:
        start, size = tag + 1, end - tag - 1
    return crc16(<const unsigned char*>start, size)


cdef inline int crc16(const unsigned char* at, Py_ssize_t left) noexcept:
    cdef unsigned int crc = 0
    while left >= 4:
        crc = (
            crc_of_byte[3][(crc >> 8) ^ at[0]] ^ crc_of_byte[2][(crc & 255) ^ at[1]]
            ^ crc_of_byte[1][at[2]] ^ crc_of_byte[0][at[3]]
        )
        at += 4
        left -= 4
    while left > 0:
        crc = (crc << 8 & 0xFFFF) ^ crc_of_byte[0][(crc >> 8) ^ at[0]]
        at += 1
        left -= 1
    return crc


cpdef bytes read_some(int fd, Py_ssize_t size):
    cdef char[STACK_READ] small
    cdef char* space = &small[0] if size <= STACK_READ else <char*>malloc(size)
    cdef Py_ssize_t count
    cdef int error
    if space == NULL:
        raise MemoryError
    try:
        with nogil:
            count = recv(fd, space, size, 0)
            error = errno
        if count >= 0:
            return PyBytes_FromStringAndSize(space, count)
        raise_unless_transient(error)
        return None
    finally:
        if size > STACK_READ:
            free(space)


cpdef Py_ssize_t write_some(int fd, data) except -1:
    cdef Py_buffer view
    cdef Py_ssize_t count
    cdef int error
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    with nogil:
        count = send(fd, view.buf, view.len, 0)
        error = errno
    PyBuffer_Release(&view)
    if count >= 0:
        return count
    raise_unless_transient(error)
    return 0


cdef raise_unless_transient(int error):
    if error != EAGAIN and error != EINTR:
        raise OSError(error, os.strerror(error))
