cimport cython
from keydbpy.datatypes.geo.grid cimport latitude_of, longitude_of

cdef double _EARTH_RADIUS, _RADIAN

@cython.locals(first=double, second=double, across=double, along=double, haversine=double)
cpdef double distance(
    double longitude1, double latitude1, double longitude2, double latitude2
) except? -1

@cython.final
cdef class Area:
    cdef double _longitude, _latitude, _east, _north
    cdef bint _round
    @cython.locals(latitude=double)
    cpdef distance_to(self, double score)
    @cython.locals(metres=double)
    cpdef distance_inside(self, double longitude, double latitude)
