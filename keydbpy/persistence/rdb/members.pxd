from keydbpy.datatypes.hashes cimport Hash
from keydbpy.datatypes.roster cimport Roster
from keydbpy.datatypes.sets cimport Set
from keydbpy.datatypes.sorted_sets cimport SortedSet
from keydbpy.persistence.rdb.output cimport write_string
from keydbpy.persistence.rdb.source cimport Source
