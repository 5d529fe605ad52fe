"""Every data type, each in one declaration."""

from dataclasses import replace
from typing import Final

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.json.document import Document
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.data_type import DataType
from keydbpy.persistence.rdb.documents import DOCUMENT_TYPE, load_document, save_document
from keydbpy.persistence.rdb.hashes import hash_kind_for, save_hash
from keydbpy.persistence.rdb.jobs import load_job, save_job
from keydbpy.persistence.rdb.lists import load_list, save_list
from keydbpy.persistence.rdb.members import (
    TIMED_HASH_KINDS,
    load_hash,
    load_set,
    load_sorted_set,
    save_members,
)
from keydbpy.persistence.rdb.module_values import LOADERS, load_module_value
from keydbpy.persistence.rdb.streams import load_stream, save_stream, stream_kind_for
from keydbpy.persistence.rdb.strings import load_string, save_string

_STRING: Final = DataType(bytes, save_string, rdb.STRING, load_string, (rdb.STRING,))

DATA_TYPES: Final = (
    _STRING,
    replace(_STRING, stored_as=bytearray),
    DataType(
        List, save_list, rdb.LIST,
        load_list, (rdb.LIST, rdb.LIST_ZIPLIST, rdb.LIST_QUICKLIST, rdb.LIST_QUICKLIST_2),
    ),
    DataType(
        Set, save_members, rdb.SET,
        load_set, (rdb.SET, rdb.SET_INTSET, rdb.SET_LISTPACK),
    ),
    DataType(
        Hash, save_hash, hash_kind_for,
        load_hash,
        (rdb.HASH, rdb.HASH_ZIPMAP, rdb.HASH_ZIPLIST, rdb.HASH_LISTPACK, *TIMED_HASH_KINDS),
    ),
    DataType(
        SortedSet, save_members, rdb.ZSET,
        load_sorted_set, (rdb.ZSET, rdb.ZSET_TEXT, rdb.ZSET_ZIPLIST, rdb.ZSET_LISTPACK),
    ),
    DataType(
        Stream, save_stream, stream_kind_for,
        load_stream, (rdb.STREAM, rdb.STREAM_2, rdb.STREAM_3, rdb.STREAM_4, rdb.STREAM_5),
    ),
    DataType(Job, save_job, rdb.JOB, load_job, (rdb.JOB, rdb.KEYDB_JOB)),
    DataType(Document, save_document, rdb.MODULE, load_module_value, (rdb.MODULE,)),
)  # fmt: skip
LOADERS[DOCUMENT_TYPE] = load_document

BY_CLASS: Final = {declared.stored_as: declared for declared in DATA_TYPES}
BY_KIND: Final = {kind: declared for declared in DATA_TYPES for kind in declared.loads_kinds}
