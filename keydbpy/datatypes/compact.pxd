from keydbpy.datatypes.value cimport Value

cdef class Compact(Value):
    cdef void* shed(self) noexcept
    cdef void adopt(self, void* block) noexcept
    cdef void drop(self, void* block) noexcept
