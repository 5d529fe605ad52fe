ctypedef size_t Words

cpdef Words pack(tuple groups) except 0
cpdef tuple group(Words block, int number)
cpdef bytes first_word(Words block, int number, bytes otherwise)
cpdef void release(Words block) noexcept
