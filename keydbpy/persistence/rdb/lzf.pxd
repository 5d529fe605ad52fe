cpdef bytes decompress(bytes data, size)
