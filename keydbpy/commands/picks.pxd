from keydbpy.datatypes.roster cimport Roster
from keydbpy.engine.call cimport Call
