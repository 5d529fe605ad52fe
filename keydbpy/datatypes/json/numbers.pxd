from keydbpy.protocol.numbers cimport format_integer, try_integer

cpdef number_of(bytes text)
cpdef bytes sum_of(bytes text, operand)
