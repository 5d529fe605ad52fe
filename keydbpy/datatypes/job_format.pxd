from keydbpy.datatypes.job cimport Job
from shards.native cimport i64

cpdef bytes pack_step(Job job, i64 microseconds)
