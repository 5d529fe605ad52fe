from keydbpy.datatypes.streams.stream cimport Stream
