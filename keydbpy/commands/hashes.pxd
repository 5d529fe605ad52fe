from keydbpy.datatypes.hashes cimport Hash, hash_of
from keydbpy.engine.call cimport Call
