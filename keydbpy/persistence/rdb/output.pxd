from libc.stdint cimport uint64_t

cpdef write_length(bytearray out, uint64_t length)
cpdef write_string(bytearray out, bytes data)
