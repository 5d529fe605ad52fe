cpdef tuple place_of(bytes element)
cpdef bytes raised(bytes data, Py_ssize_t start, list places)
