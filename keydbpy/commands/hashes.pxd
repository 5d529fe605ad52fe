from keydbpy.datatypes.hashes cimport Hash
from keydbpy.engine.call cimport Call
