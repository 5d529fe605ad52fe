cpdef Py_ssize_t end_of(bytes text, Py_ssize_t start) noexcept
cpdef Py_ssize_t member(bytes text, Py_ssize_t start, bytes name) noexcept
cpdef Py_ssize_t element(bytes text, Py_ssize_t start, Py_ssize_t index) noexcept
cpdef Py_ssize_t count(bytes text, Py_ssize_t start) noexcept
cpdef list children(bytes text, Py_ssize_t start)
cpdef list containers(bytes text, Py_ssize_t start)
cpdef Py_ssize_t locate(bytes text, bytes path) noexcept
cpdef bytes spliced(bytes text, Py_ssize_t start, Py_ssize_t end, bytes new)
