from keydbpy.datatypes.lists cimport List
from keydbpy.persistence.rdb.output cimport write_string
