# cython: cdivision=True
"""The compiled twin of `heap.py`, which says what it is for.

One range of addresses is cut into spans, and a span into blocks of one size. A span that empties
can serve any size next, or go back to the system. A large block comes from `malloc`, and so does
every block if the range is used up or cannot be had.

A size class's lock guards its list and the spans in use for it. The pool's lock guards all other
spans, and is taken last. Nothing that holds either calls into Python.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset
from posix.mman cimport (
    MADV_DONTNEED, MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE,
    madvise, mmap, mprotect,
)

import os

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)

cdef extern from * nogil:
    """
    #ifdef __GLIBC__
    #include <malloc.h>
    #else
    #define malloc_trim(pad) 0
    #endif
    #ifdef __SANITIZE_ADDRESS__
    #define SANITIZED 1
    #else
    #define SANITIZED 0
    #endif
    #define add_atomically(total, amount) __atomic_add_fetch(total, amount, __ATOMIC_RELAXED)
    """
    bint SANITIZED
    int malloc_trim(size_t)
    int64_t add_atomically(int64_t*, int64_t)

cdef enum:
    SPAN = 128 * 1024
    LARGEST_SMALL = 16 * 1024
    ALIGNMENT = 8
    ALIGNED_SIZES = (LARGEST_SMALL >> 3) + 1
    CLASSES = 72
    # Before a large block, holding its size.
    PREFIX = 16
    # `malloc_trim` walks all free memory, so it waits until this much has been freed.
    WORTH_TRIMMING = 4 * 1024 * 1024

cdef struct Span:
    Span* next
    Span* previous
    void* freed  # Each freed block holds the address of the next.
    uint32_t block_size, capacity, used
    uint32_t cut  # So many blocks have ever been handed out. The rest are untouched.

cdef struct SizeClass:
    pthread_mutex_t lock
    Span* with_room
    size_t block_size, used
    char[64] padding  # Keeps two classes out of one cache line.

cdef struct Pool:
    pthread_mutex_t lock
    Span* resident
    Span* given_back
    size_t opened, most, held

cdef char* first_byte = NULL
cdef Span* spans = NULL
cdef Pool pool
cdef SizeClass[CLASSES] classes
cdef uint8_t[ALIGNED_SIZES] class_numbers
cdef int64_t large_bytes = 0, freed_since_trim = 0, until_failure = -1


cdef void* heap_alloc(size_t size) noexcept nogil:
    # The sanitizer can watch only what `malloc` gives.
    return allocate(size, not SANITIZED)


cdef void* heap_calloc(size_t count, size_t size) noexcept nogil:
    cdef void* block = NULL if size and count > <size_t>-1 // size else heap_alloc(count * size)
    return NULL if block == NULL else memset(block, 0, count * size)


cdef void* heap_realloc(void* block, size_t size) noexcept nogil:
    cdef size_t old_size = heap_size(block)
    cdef void* moved
    if block != NULL and old_size - old_size // 4 <= size <= old_size and not SANITIZED:
        return block
    if size > LARGEST_SMALL and old_size > LARGEST_SMALL:
        return NULL if must_fail() else resize_large(block, size)
    moved = heap_alloc(size)
    if moved != NULL and block != NULL:
        memcpy(moved, block, min(size, old_size))
        heap_free(block)
    return moved


cdef void heap_free(void* block) noexcept nogil:
    cdef Span* span = span_of(block)
    if span != NULL:
        free_small(span, block)
    elif block != NULL:
        count_large(-<int64_t>heap_size(block))
        free(<char*>block - PREFIX)


cdef size_t heap_size(void* block) noexcept nogil:
    cdef Span* span = span_of(block)
    if span != NULL:
        return span.block_size
    return 0 if block == NULL else (<size_t*>(<char*>block - PREFIX))[0]


def allocated_bytes():
    cdef size_t number, total = large_bytes
    for number in range(CLASSES):
        total += classes[number].used * classes[number].block_size
    return total


def held_bytes():
    return pool.held * SPAN + large_bytes


def give_back(size_t most_bytes):
    cdef size_t left = most_bytes // SPAN
    cdef int64_t freed = freed_since_trim
    with nogil:
        while left and give_back_span():
            left -= 1
        if freed >= WORTH_TRIMMING:
            add_atomically(&freed_since_trim, -freed)
            malloc_trim(0)


def fail_after(int64_t allocations):
    global until_failure
    until_failure = allocations


cdef class Block:
    cdef char* _start
    cdef size_t _size

    def __cinit__(self, bytes data):
        self._start = <char*>allocate(len(data), True)
        if self._start == NULL:
            raise MemoryError
        self._size = len(data)
        memcpy(self._start, <char*>data, self._size)

    def __dealloc__(self):
        heap_free(self._start)

    def read(self):
        return PyBytes_FromStringAndSize(self._start, self._size)

    def resize(self, size_t size):
        cdef char* moved = <char*>heap_realloc(self._start, size)
        if moved == NULL:
            raise MemoryError
        if size > self._size:
            memset(moved + self._size, 0, size - self._size)
        self._start, self._size = moved, size


cdef inline void* allocate(size_t size, bint from_spans) noexcept nogil:
    cdef void* block = NULL
    if must_fail():
        return NULL
    if from_spans and size <= LARGEST_SMALL:
        block = allocate_small(class_for(size))
    return resize_large(NULL, size) if block == NULL else block


cdef inline bint must_fail() noexcept nogil:
    return until_failure >= 0 and add_atomically(&until_failure, -1) < 0


# Large blocks.

cdef void* resize_large(void* block, size_t size) noexcept nogil:
    cdef size_t old_size = heap_size(block)
    cdef char* start = NULL
    if size < <size_t>-1 // 2:
        start = <char*>realloc(NULL if block == NULL else <char*>block - PREFIX, size + PREFIX)
    if start == NULL:
        return NULL
    (<size_t*>start)[0] = size
    count_large(<int64_t>size - <int64_t>old_size)
    return start + PREFIX


cdef inline void count_large(int64_t growth) noexcept nogil:
    add_atomically(&large_bytes, growth)
    if growth < 0:
        add_atomically(&freed_since_trim, -growth)


# Small blocks.

cdef inline SizeClass* class_for(size_t size) noexcept nogil:
    return &classes[class_numbers[(size + ALIGNMENT - 1) // ALIGNMENT]]


cdef inline Span* span_of(void* block) noexcept nogil:
    cdef size_t number = (<size_t>block - <size_t>first_byte) // SPAN
    return spans + number if number < pool.most else NULL


cdef inline char* start_of(Span* span) noexcept nogil:
    return first_byte + <size_t>(span - spans) * SPAN


cdef void* allocate_small(SizeClass* sized) noexcept nogil:
    cdef void* block = NULL
    cdef Span* span
    pthread_mutex_lock(&sized.lock)
    if sized.with_room == NULL:
        sized.with_room = take_span(sized.block_size)
    span = sized.with_room
    if span != NULL:
        block = span.freed
        if block != NULL:
            span.freed = (<void**>block)[0]
        else:
            block = start_of(span) + span.cut * span.block_size
            span.cut += 1
        span.used += 1
        sized.used += 1
        if span.used == span.capacity:
            unlist(sized, span)
    pthread_mutex_unlock(&sized.lock)
    return block


cdef void free_small(Span* span, void* block) noexcept nogil:
    cdef SizeClass* sized = class_for(span.block_size)
    pthread_mutex_lock(&sized.lock)
    (<void**>block)[0] = span.freed
    span.freed = block
    if span.used == span.capacity:
        enlist(sized, span)
    span.used -= 1
    sized.used -= 1
    if span.used == 0:
        unlist(sized, span)
        pthread_mutex_lock(&pool.lock)
        push(&pool.resident, span)
        pthread_mutex_unlock(&pool.lock)
    pthread_mutex_unlock(&sized.lock)


cdef inline void enlist(SizeClass* sized, Span* span) noexcept nogil:
    span.previous = NULL
    if sized.with_room != NULL:
        sized.with_room.previous = span
    push(&sized.with_room, span)


cdef inline void unlist(SizeClass* sized, Span* span) noexcept nogil:
    if span.previous == NULL:
        sized.with_room = span.next
    else:
        span.previous.next = span.next
    if span.next != NULL:
        span.next.previous = span.previous


# The pool of empty spans.

cdef inline void push(Span** stack, Span* span) noexcept nogil:
    span.next = stack[0]
    stack[0] = span


cdef inline Span* pop(Span** stack) noexcept nogil:
    cdef Span* span = stack[0]
    if span != NULL:
        stack[0] = span.next
    return span


cdef Span* take_span(size_t block_size) noexcept nogil:
    cdef Span* span
    pthread_mutex_lock(&pool.lock)
    span = pop(&pool.resident)
    if span == NULL:
        span = pop(&pool.given_back) if pool.given_back != NULL else open_span()
        pool.held += span != NULL
    pthread_mutex_unlock(&pool.lock)
    if span != NULL:
        span[0] = Span(NULL, NULL, NULL, block_size, SPAN // block_size, 0, 0)
    return span


cdef Span* open_span() noexcept nogil:
    cdef Span* span = spans + pool.opened
    if pool.opened == pool.most or mprotect(start_of(span), SPAN, PROT_READ | PROT_WRITE):
        return NULL
    pool.opened += 1
    return span


cdef bint give_back_span() noexcept nogil:
    cdef Span* span
    pthread_mutex_lock(&pool.lock)
    span = pop(&pool.resident)
    pthread_mutex_unlock(&pool.lock)
    if span == NULL:
        return False
    madvise(start_of(span), SPAN, MADV_DONTNEED)
    pthread_mutex_lock(&pool.lock)
    push(&pool.given_back, span)
    pool.held -= 1
    pthread_mutex_unlock(&pool.lock)
    return True


cdef void set_up_classes() noexcept:
    """Steps of 8 bytes, and from 128 on, eight steps to each doubling."""
    cdef size_t number, units = 0, size = 0, step = ALIGNMENT
    for number in range(CLASSES):
        if size == 16 * step:
            step *= 2
        size += step
        pthread_mutex_init(&classes[number].lock, NULL)
        classes[number].block_size = size
        while units * ALIGNMENT <= size:
            class_numbers[units] = number
            units += 1


cdef void reserve_addresses(size_t count) noexcept:
    """They take no memory until a span is opened."""
    global first_byte, spans
    pthread_mutex_init(&pool.lock, NULL)
    spans = <Span*>calloc(count, sizeof(Span))
    first_byte = <char*>mmap(NULL, count * SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0)
    pool.most = 0 if spans == NULL or <void*>first_byte == MAP_FAILED else count


set_up_classes()
reserve_addresses(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // SPAN)
