# cython: cdivision=True
"""The compiled twin of `roster.py`, which documents each operation.

A small collection is one page, searched from its start. A large one spreads its members over
pages by linear hashing: as it grows or shrinks, one page at a time is split or joined.
"""

from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport uint32_t, uint64_t
from keydbpy.datatypes.pages cimport (
    MAX_ENTRIES, after_entry, after_item, bytes_of, encode_score, encode_stored, encode_text,
    entries_end, entry_at, first_entry, hash_of, page_delete, page_find, page_insert, page_joined,
    page_new, page_own, page_part, page_release, page_replace, retain, weight_of,
)
from keydbpy.datatypes.shelves cimport (
    SHELF_PAGES, Link, dispose_of, links, own_path, page_at, shelf_at, shelf_delete, shelf_insert,
    shelf_new, shelf_own, shelf_release, top_with_empty_page,
)
from shards.heap cimport heap_alloc, heap_calloc, heap_free, heap_size

from random import getrandbits

from keydbpy.datatypes.value import NO_DEADLINE

cdef extern from *:
    """
    static _Thread_local uint64_t dice;
    """
    uint64_t dice
    void __builtin_prefetch(const void*)
    int __builtin_clzll(unsigned long long)

cdef enum:
    FEW = 128
    # One page holds this many fields of a hash, or members of a set that fit in so many bytes.
    MOST_IN_ONE_PAGE = 512
    SHORT_SET_BYTES = 2560
    # The mean number of entries in a page stays between these.
    SPARSE = 3
    DENSE = 8
    LOADED = 7
    # While loading, the link for the entry this far ahead is fetched into the cache.
    AHEAD = 16
    # A page that awaits its split holds twice the mean. One in 10,000 of those exceeds this.
    CROWDED = 32
    # A page's header and link, and the room that its allocation has to spare.
    PAGE_OVERHEAD = 56
    CACHE_LINE = 64

SMALL = FEW
BATCH = MOST_IN_ONE_PAGE


cdef class Roster(Compact):
    def __dealloc__(self):
        cdef Annex* annex = annex_of(self)
        if annex == NULL:
            page_release(self._root)
            return
        page_release(annex.page)
        Py_XDECREF(annex.deadlines)
        try:
            dispose_of(annex.hashed)
            dispose_of(annex.ordered)
        finally:
            heap_free(annex)

    cdef void* shed(self) noexcept:
        cdef Page* page = self._root
        if annex_of(self) != NULL:
            return NULL
        self._root = NULL
        return page

    cdef void adopt(self, void* block) noexcept:
        self._root = <Page*>block

    cdef void drop(self, void* block) noexcept:
        page_release(<Page*>block)

    @property
    def member_deadline(self):
        return NO_DEADLINE if annex_of(self) == NULL else annex_of(self).member_deadline

    @property
    def deadlines(self):
        return deadlines_of(self)

    def keep_deadlines(self, Roster deadlines, i64 soonest):
        if deadlines is None and annex_of(self) == NULL:
            return
        cdef Annex* annex = self._need_annex()
        cdef PyObject* old = annex.deadlines
        annex.deadlines = NULL if deadlines is None else <PyObject*>deadlines
        annex.member_deadline = soonest
        Py_XINCREF(annex.deadlines)
        Py_XDECREF(old)

    cpdef Py_ssize_t length(self) except -1:
        cdef Page** page = only_page(self)
        if page == NULL:
            return annex_of(self).count
        return 0 if page[0] == NULL else page[0].count

    cpdef bint is_small(self) except -1:
        return self.length() <= FEW

    def copy(self):
        cdef Roster other = type(self).__new__(type(self))
        cdef Page** page = only_page(self)
        cdef Annex* annex = annex_of(self)
        cdef Annex* copied
        if page == NULL:
            copied = other._need_annex()
            copied[0] = annex[0]
            copied.deadlines = NULL
            retain(annex.hashed)
            if annex.ordered != NULL:
                retain(annex.ordered)
        elif page[0] != NULL:
            retain(page[0])
            other._root = page[0]
        if deadlines_of(self) is not None:
            other.keep_deadlines(deadlines_of(self).copy(), annex.member_deadline)
        return other

    def memory_usage(self):
        cdef Page** page = only_page(self)
        cdef Annex* annex = annex_of(self)
        cdef size_t total = 0 if annex == NULL else type(self).__basicsize__ + heap_size(annex)
        if page == NULL:
            total += (annex.weight + annex.pages * PAGE_OVERHEAD) * (2 if annex.ordered else 1)
        elif page[0] != NULL:
            total += heap_size(page[0])
            if page[0].has_blobs:
                total += weight_of(first_entry(page[0]), entries_end(page[0])) - page[0].size
        if deadlines_of(self) is not None:
            total += deadlines_of(self).memory_usage()
        return total

    # One member.

    cpdef bint contains(self, bytes member) except -1:
        cdef Item item
        encode_text(&item, member)
        return self._find(&item) != NULL

    cpdef held_by(self, bytes member):
        cdef Item item
        encode_text(&item, member)
        cdef byte* entry = self._find(&item)
        return None if entry == NULL or not is_paired(self) else self._held(entry)

    cpdef bint put(self, bytes member, held) except -1:
        cdef Item member_item, held_item
        cdef Item* second = NULL
        cdef Page** page = only_page(self)
        encode_text(&member_item, member)
        if held is not None:
            second = &held_item
            encode_text(second, held)
        if page != NULL:
            if not is_full(page[0]) or page_find(page[0], &member_item) != NULL:
                return put_in(page, &member_item, second, NULL)
            self._enlarge(page[0].paired, False)
        return self._put_hashed(&member_item, second)

    cpdef bint remove(self, bytes member) except -1:
        cdef Item item
        encode_text(&item, member)
        deadlines = deadlines_of(self)
        if deadlines is None:
            return self._remove(&item)
        self._prepare_removal(&item)
        deadlines._remove(&item)
        return self._remove(&item)

    cpdef Py_ssize_t remove_all(self, list members) except -1:
        cdef Item item
        cdef Py_ssize_t count = 0
        deadlines = deadlines_of(self)
        for member in members:
            encode_text(&item, member)
            self._prepare_removal(&item)
            if deadlines is not None:
                deadlines._prepare_removal(&item)
        for member in members:
            count += self.remove(member)
        return count

    cpdef bytes random_member(self):
        cdef Page** page = only_page(self)
        cdef Annex* annex = annex_of(self)
        cdef Link* link
        cdef size_t place
        if not self.length():
            raise IndexError("there are no members")
        if page != NULL:
            return bytes_of(entry_at(page[0], below(page[0].count)))
        # Drawing again for a place that is empty gives each member the same chance.
        while True:
            link = link_at(annex, below(annex.pages))
            place = below(max(link.count, <size_t>CROWDED))
            if place < link.count:
                return bytes_of(entry_at(fetched(link), place))

    # Many members.

    cpdef list members(self):
        return self._listed(False)

    cpdef list flat(self):
        return self._listed(True)

    def load(self, batches, bint paired):
        """It sees every member first, so that each page is allocated once and none is split."""
        cdef Annex* annex = self._need_annex()
        cdef Roster batch
        cdef size_t count = 0
        annex.hashed = top_with_empty_page(paired)
        annex.pages = 1
        waiting = [packed(flat, paired) for flat in batches]
        for batch in waiting:
            count += batch.length()
        while annex.pages * LOADED < count:
            split(annex)
        # The size of each page, and then the page of each member.
        cdef uint32_t* sizes = <uint32_t*>heap_calloc(annex.pages + count + AHEAD, sizeof(uint32_t))
        cdef uint32_t* index = sizes + annex.pages
        if sizes == NULL:
            raise MemoryError
        try:
            for batch in waiting:
                index = survey(annex, batch._root, index, sizes)
            allocate_pages(annex, sizes, paired)
            index = sizes + annex.pages
            waiting.reverse()
            while waiting:
                batch = waiting.pop()
                index = scatter(annex, batch._root, index)
        finally:
            heap_free(sizes)

    def walk(self):
        cdef Roster frozen = self.copy()
        cdef size_t shelf = 0, index = 0
        cdef Page* page = next_page(frozen, &shelf, &index)
        cdef byte* entry
        while page != NULL:
            entry = first_entry(page)
            while entry < entries_end(page):
                yield bytes_of(entry), frozen._held(entry) if page.paired else None
                entry = after_entry(page, entry)
            page = next_page(frozen, &shelf, &index)

    def scan(self, uint64_t cursor, Py_ssize_t count):
        """The cursor is a hash, counted up from its highest bit, which a split or join keeps."""
        cdef Annex* annex = annex_of(self)
        cdef size_t index, half, bit
        cdef Link* link
        if only_page(self) != NULL or self.is_small():
            return 0, self.flat()
        found = []
        half = highest_bit(annex.pages)
        while count > 0:
            index = index_of(annex, cursor)
            link = link_at(annex, index)
            self._list_page(found, <Page*>link.child, True)
            count -= max(link.count, 1)
            bit = half if index >= half or index + half < annex.pages else half >> 1
            cursor = index
            while cursor & bit:
                cursor ^= bit
                bit >>= 1
            if bit == 0:
                return 0, found
            cursor |= bit
        return cursor, found

    # For `Ranking` too.

    cdef _held(self, byte* entry):
        return bytes_of(after_item(entry))

    cdef list _listed(self, bint with_held):
        cdef size_t shelf = 0, index = 0
        cdef Page* page = next_page(self, &shelf, &index)
        found = []
        while page != NULL:
            self._list_page(found, page, with_held)
            page = next_page(self, &shelf, &index)
        return found

    cdef int _list_page(self, list found, Page* page, bint with_held) except -1:
        cdef byte* entry = first_entry(page)
        while entry < entries_end(page):
            found.append(bytes_of(entry))
            if with_held and page.paired:
                found.append(self._held(entry))
            entry = after_entry(page, entry)
        return 0

    cdef byte* _find(self, Item* member) noexcept:
        cdef Page** page = only_page(self)
        cdef Annex* annex = annex_of(self)
        if page == NULL:
            return page_find(fetched(link_at(annex, index_of(annex, hash_of(member)))), member)
        return NULL if page[0] == NULL else page_find(page[0], member)

    cdef bint _put_hashed(self, Item* member, Item* held) except -1:
        cdef Annex* annex = annex_of(self)
        if annex.count >= annex.pages * DENSE:
            split(annex)
        cdef Link* link = own_link(annex, index_of(annex, hash_of(member)))
        fetched(link)
        cdef bint is_new = put_in(<Page**>&link.child, member, held, &annex.weight)
        link.count += is_new
        annex.count += is_new
        return is_new

    cdef int _prepare_removal(self, Item* member) except -1:
        """After this, and until the next copy, removing the member needs no memory."""
        cdef Page** page = only_page(self)
        cdef Annex* annex = annex_of(self)
        if page == NULL:
            page = <Page**>&own_link(annex, index_of(annex, hash_of(member))).child
        return 0 if page[0] == NULL else page_own(page)

    cdef bint _remove(self, Item* member) except -1:
        cdef Page** page = only_page(self)
        if page == NULL:
            return self._remove_hashed(member)
        return page[0] != NULL and remove_from(page, member, NULL)

    cdef bint _remove_hashed(self, Item* member) except -1:
        cdef Annex* annex = annex_of(self)
        cdef Link* link = own_link(annex, index_of(annex, hash_of(member)))
        fetched(link)
        if not remove_from(<Page**>&link.child, member, &annex.weight):
            return False
        link.count -= 1
        annex.count -= 1
        if annex.pages > 1 and annex.count < annex.pages * SPARSE:
            try:
                join(annex)
            except MemoryError:
                pass  # It just stays sparse.
        return True

    cdef int _enlarge(self, bint paired, bint ordered) except -1:
        """Turn a small collection into a large one."""
        cdef Roster large = type(self).__new__(type(self))
        cdef Annex* annex = self._need_annex()
        cdef Annex* built = large._need_annex()
        built.hashed = top_with_empty_page(paired)
        built.pages = 1
        if ordered:
            built.ordered = top_with_empty_page(paired)
        for member, held in self.walk():
            large.put(member, held)
        built.deadlines, annex.deadlines = annex.deadlines, NULL
        built.member_deadline = annex.member_deadline
        self._root, large._root = large._root, self._root
        return 0

    cdef Annex* _need_annex(self) except NULL:
        cdef Annex* annex = annex_of(self)
        if annex == NULL:
            annex = <Annex*>heap_alloc(sizeof(Annex))
            if annex == NULL:
                raise MemoryError
            annex[0] = Annex(self._root, NULL, NULL, 0, 0, 0, NULL, NO_DEADLINE)
            self._root = <Page*>(<size_t>annex + 1)
        return annex


# One page.

cdef inline bint is_full(Page* page) noexcept:
    if page == NULL or page.count < FEW:
        return False
    return page.count >= MOST_IN_ONE_PAGE or (not page.paired and page.size >= SHORT_SET_BYTES)


cdef inline bint is_paired(Roster roster) noexcept:
    """Of a collection that has a member."""
    cdef Page** page = only_page(roster)
    return (<Page*>link_at(annex_of(roster), 0).child if page == NULL else page[0]).paired


cdef inline bint put_in(Page** page, Item* member, Item* held, size_t* weight) except -1:
    cdef byte* entry = NULL if page[0] == NULL else page_find(page[0], member)
    cdef size_t offset, old_weight = 0
    cdef bint is_new = entry == NULL
    if is_new:
        offset = 0 if page[0] == NULL else page[0].size
        page_insert(page, offset, member, held)
    elif held == NULL or not page[0].paired:
        return False
    else:
        offset = entry - first_entry(page[0])
        if weight != NULL:
            old_weight = weigh(page[0], entry)
        page_replace(page, offset + member.size, held)
    if weight != NULL:
        weight[0] += weigh(page[0], first_entry(page[0]) + offset) - old_weight
    return is_new


cdef inline bint remove_from(Page** page, Item* member, size_t* weight) except -1:
    cdef byte* entry = page_find(page[0], member)
    if entry == NULL:
        return False
    cdef size_t offset = entry - first_entry(page[0])
    page_own(page)
    if weight != NULL:
        weight[0] -= weigh(page[0], first_entry(page[0]) + offset)
    page_delete(page, offset, 1)
    return True


cdef inline size_t weigh(Page* page, byte* entry) noexcept:
    cdef byte* end = after_entry(page, entry)
    return weight_of(entry, end) if page.has_blobs else end - entry


cdef Page* next_page(Roster roster, size_t* shelf, size_t* index) noexcept:
    """Each page in the order of listing, and then NULL. Both counters start at 0."""
    cdef Page** only = only_page(roster)
    cdef Annex* annex = annex_of(roster)
    cdef Shelf* top
    index[0] += 1
    if only != NULL:
        return only[0] if index[0] == 1 else NULL
    top = annex.hashed if annex.ordered == NULL else annex.ordered
    if index[0] > shelf_at(top, shelf[0]).length:
        shelf[0] += 1
        index[0] = 1
    if shelf[0] == top.length:
        return NULL
    if index[0] < shelf_at(top, shelf[0]).length:
        fetched(links(shelf_at(top, shelf[0])) + index[0])
    return page_at(shelf_at(top, shelf[0]), index[0] - 1)


# Loading. A batch waits as one page, which is NULL if it is empty.

cdef Roster packed(list flat, bint paired):
    cdef Roster batch = Roster()
    cdef Item member, held
    cdef Py_ssize_t place = 0
    while place + paired < len(flat):
        encode_text(&member, flat[place])
        if paired and type(flat[place + 1]) is float:
            encode_score(&held, flat[place + 1])
        elif paired:
            encode_text(&held, flat[place + 1])
        page_insert(
            &batch._root, batch._root.size if place else 0, &member, &held if paired else NULL
        )
        place += 1 + paired
    return batch


cdef uint32_t* survey(Annex* annex, Page* batch, uint32_t* index, uint32_t* sizes) noexcept:
    """Note each entry's page, and add to that page's size. Returns the next place for a note."""
    cdef byte* entry = first_entry(batch)
    cdef Item member
    for _ in range(0 if batch == NULL else batch.count):
        encode_stored(&member, entry)
        index[0] = index_of(annex, hash_of(&member))
        sizes[index[0]] += after_entry(batch, entry) - entry
        entry = after_entry(batch, entry)
        index += 1
    return index


cdef int allocate_pages(Annex* annex, uint32_t* sizes, bint paired) except -1:
    cdef size_t index
    cdef Page* page
    for index in range(annex.pages):
        page = page_new(paired, sizes[index])
        if page == NULL:
            raise MemoryError
        page_release(<Page*>link_at(annex, index).child)
        link_at(annex, index).child = page
    return 0


cdef uint32_t* scatter(Annex* annex, Page* batch, uint32_t* index) except NULL:
    cdef byte* entry = first_entry(batch)
    cdef Item member, held
    cdef Item* second = &held if batch != NULL and batch.paired else NULL
    cdef Link* link
    cdef bint is_new
    for _ in range(0 if batch == NULL else batch.count):
        __builtin_prefetch(link_at(annex, index[AHEAD]))
        link = link_at(annex, index[AHEAD // 2])
        __builtin_prefetch(link.child)
        fetched(link)
        encode_stored(&member, entry)
        if second != NULL:
            encode_stored(second, after_item(entry))
        link = link_at(annex, index[0])
        is_new = put_in(<Page**>&link.child, &member, second, &annex.weight)
        link.count += is_new
        annex.count += is_new
        entry = after_entry(batch, entry)
        index += 1
    return index


# Linear hashing. Of n pages, where 2^k <= n < 2^(k + 1), the first n - 2^k have been split and
# are found by k + 1 bits of a hash, as are the pages that they gave. The others are found by k.

cdef inline size_t highest_bit(size_t number) noexcept:
    return (<size_t>1) << (63 - __builtin_clzll(number))


cdef inline size_t index_of(Annex* annex, size_t hashed) noexcept:
    cdef size_t half = highest_bit(annex.pages)
    cdef size_t index = hashed & (2 * half - 1)
    return index if index < annex.pages else index - half


cdef inline Link* link_at(Annex* annex, size_t index) noexcept:
    return links(shelf_at(annex.hashed, index // SHELF_PAGES)) + index % SHELF_PAGES


cdef inline Link* own_link(Annex* annex, size_t index) except NULL:
    return own_path(&annex.hashed, index // SHELF_PAGES, index % SHELF_PAGES)


cdef inline Page* fetched(Link* link) noexcept:
    """A search reads one entry to find the next, so it would wait for each line in turn."""
    cdef size_t line
    for line in range(min(link.count, <size_t>12)):
        __builtin_prefetch(<char*>link.child + line * CACHE_LINE)
    return <Page*>link.child


cdef int split(Annex* annex) except -1:
    cdef size_t half = highest_bit(annex.pages), last_shelf = annex.pages // SHELF_PAGES, index
    cdef bint starts_shelf = annex.pages % SHELF_PAGES == 0
    cdef Shelf* fresh = NULL
    cdef byte[MAX_ENTRIES] sides
    cdef Item member
    shelf_own(&annex.hashed, starts_shelf)
    if not starts_shelf:
        shelf_own(<Shelf**>&links(annex.hashed)[last_shelf].child, 1)
    cdef Link* link = own_link(annex, annex.pages - half)
    cdef Page* page = fetched(link)
    cdef byte* entry = first_entry(page)
    for index in range(page.count):
        encode_stored(&member, entry)
        sides[index] = (hash_of(&member) & half) != 0
        entry = after_entry(page, entry)
    if starts_shelf:
        fresh = shelf_new(False, 1)
    cdef Page* staying = page_part(page, sides, 0)
    cdef Page* moving = page_part(page, sides, 1)
    if staying == NULL or moving == NULL:
        page_release(staying)
        page_release(moving)
        if starts_shelf:
            shelf_release(fresh)
        raise MemoryError
    page_release(page)
    link[0] = Link(staying, staying.count, 0)
    if starts_shelf:
        shelf_insert(annex.hashed, last_shelf, Link(fresh, 0, 0))
    shelf_insert(
        shelf_at(annex.hashed, last_shelf), annex.pages % SHELF_PAGES, Link(moving, moving.count, 0)
    )
    annex.pages += 1
    return 0


cdef int join(Annex* annex) except -1:
    """Undo the latest split."""
    cdef size_t last = annex.pages - 1
    cdef Page* leaving = <Page*>own_link(annex, last).child
    cdef Link* link = own_link(annex, last - highest_bit(last))
    cdef Page* joined = page_joined(<Page*>link.child, leaving)
    if joined == NULL:
        raise MemoryError
    page_release(<Page*>link.child)
    link[0] = Link(joined, joined.count, 0)
    if last % SHELF_PAGES:
        shelf_delete(<Shelf**>&links(annex.hashed)[last // SHELF_PAGES].child, last % SHELF_PAGES)
    else:
        shelf_delete(&annex.hashed, last // SHELF_PAGES)
    annex.pages = last
    return 0


cdef inline size_t below(size_t limit) except? 0:
    """A random number, by SplitMix64. All threads would queue for Python's one generator."""
    global dice
    if dice == 0:
        dice = getrandbits(64)
    dice += 0x9E3779B97F4A7C15ULL
    cdef uint64_t mixed = (dice ^ dice >> 30) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL
    return (mixed >> 32) * limit >> 32
