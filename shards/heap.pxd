# As the C library's functions: any thread may call them, and NULL means failure.
# Blocks are aligned to 8 bytes.
cdef void* heap_alloc(size_t size) noexcept nogil
cdef void* heap_calloc(size_t count, size_t size) noexcept nogil
cdef void* heap_realloc(void* block, size_t size) noexcept nogil
cdef void heap_free(void* block) noexcept nogil
# All of it may be used. 0 for NULL.
cdef size_t heap_size(void* block) noexcept nogil
