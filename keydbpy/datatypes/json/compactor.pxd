cpdef tuple compact(bytes text, Py_ssize_t max_depth)
