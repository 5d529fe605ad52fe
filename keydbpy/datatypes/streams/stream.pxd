cimport cython
from keydbpy.datatypes.streams.id_map cimport IdMap
from keydbpy.datatypes.streams.nodes cimport Node, new_node
from keydbpy.datatypes.value cimport Value
from shards.native cimport i64

cdef i64 INT64_MAX

cdef class Stream(Value):
    cdef public object last_id, max_deleted_id, receipts
    cdef public i64 entries_added
    cdef readonly dict groups
    cdef IdMap _nodes
    cdef Py_ssize_t _length
    cpdef Py_ssize_t length(self) except -1
    @cython.locals(node=Node)
    cpdef first_id(self)
    @cython.locals(node=Node)
    cpdef top_id(self)
    cpdef add_node(self, Node node)
    @cython.locals(node=Node)
    cpdef append(self, entry_id, list fields, Py_ssize_t node_entries=*, size_t node_bytes=*)
    @cython.locals(node=Node)
    cpdef list get(self, entry_id)
    @cython.locals(node=Node)
    cpdef list between(self, low, high, Py_ssize_t count)
    @cython.locals(node=Node)
    cpdef list between_reversed(self, low, high, Py_ssize_t count)
    @cython.locals(node=Node, removed=Py_ssize_t, step=Py_ssize_t)
    cpdef Py_ssize_t trim(self, Py_ssize_t count, bint whole_nodes) except -1
    cdef _delete_from(self, Node node, low, Py_ssize_t count)
    cdef Node _own(self, Node node)
