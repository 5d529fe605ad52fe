# cython: cdivision=True
"""The compiled twin of `ranking.py`, which documents each operation.

A small ranking is one page in order. A large one has each entry twice: hashed by its member, and
in pages in order, beneath links that count their entries and know their lowest score. No page or
shelf in order is empty, unless it is the only one.
"""

from libc.string cimport memcmp, memcpy
from keydbpy.datatypes.pages cimport (
    INTEGER, Page, Text, after_entry, bytes_of, encode_score, encode_stored, encode_text, entry_at,
    first_entry, page_delete, page_insert, page_own, page_part, page_release, read_text, score_of,
)
from keydbpy.datatypes.roster cimport annex_of, deadlines_of, only_page
from keydbpy.datatypes.shelves cimport (
    SHELF_PAGES, Link, Shelf, links, own_path, page_at, shelf_at, shelf_delete, shelf_insert,
    shelf_new, shelf_own, top_with_empty_page,
)

cdef extern from *:
    void __builtin_prefetch(const void*)

cdef enum:
    MOST_IN_ONE_PAGE = 128
    PAGE_ENTRIES = 32
    CACHE_LINE = 64

# A point in the order. Entries that equal it are before it if `or_equal`.
ctypedef struct Bound:
    double score
    const char* name  # NULL to compare scores alone
    size_t length
    bint by_score, or_equal

# An entry, or the end of a page.
ctypedef struct Place:
    size_t shelf, page, index, offset


cdef class Ranking(Roster):
    cpdef bint put(self, bytes member, held) except -1:
        return self.add(member, held) is None

    cpdef add(self, bytes member, double score):
        cdef Item item, held
        encode_text(&item, member)
        cdef byte* entry = self._find(&item)
        cdef double old = 0 if entry == NULL else score_of(entry)
        previous = None if entry == NULL else old
        if entry != NULL and old == score:
            return previous
        if entry == NULL and only_page(self) != NULL and self.length() >= MOST_IN_ONE_PAGE:
            self._enlarge(True, True)
        cdef Bound new_bound = Bound(score, item.text, item.length, True, True)
        cdef Bound old_bound = Bound(old, item.text, item.length, True, True)
        cdef Place place, new_place
        encode_score(&held, score)
        # Whatever can fail comes before the old entry goes.
        if entry != NULL:
            place = place_of_entry(self, &old_bound)
            own_page(self, &place)
        cdef bint has_split = insert(self, &new_bound, &item, &held, &new_place)
        if only_page(self) == NULL:
            try:
                self._put_hashed(&item, &held)
            except MemoryError:
                delete(self, &new_place, 1)
                raise
        if previous is not None:
            if has_split or (place.shelf == new_place.shelf and place.page == new_place.page):
                place = place_of_entry(self, &old_bound)
            delete(self, &place, 1)
        return previous

    def load(self, batches, bint paired):
        self._need_annex().ordered = top_with_empty_page(True)
        Roster.load(self, (ordered(self, flat) for flat in batches), True)

    cpdef remove_ranks(self, Py_ssize_t start, Py_ssize_t stop):
        cdef size_t left = checked_count(self, start, stop), count
        cdef Place place
        if left == 0:
            return
        # With one member and one place that holds it, the first step is the only one to fail.
        if left > 1 or deadlines_of(self) is not None:
            own_stretch(self, start, left)
        while left:
            place = place_of_rank(self, start)
            count = min(left, own_page(self, &place).count - place.index)
            forget(self, &place, count)
            delete(self, &place, count)
            left -= count

    cpdef Py_ssize_t rank(self, bytes member) except -2:
        cdef Item item
        encode_text(&item, member)
        cdef byte* entry = self._find(&item)
        if entry == NULL:
            return -1
        return count_before(self, Bound(score_of(entry), item.text, item.length, True, False))

    cpdef Py_ssize_t count_below_score(self, double score, bint or_equal) except -1:
        return count_before(self, Bound(score, NULL, 0, True, or_equal))

    cpdef Py_ssize_t count_below_name(self, bytes name, bint or_equal) except -1:
        return count_before(self, Bound(0, name, len(name), False, or_equal))

    cpdef list between(self, Py_ssize_t start, Py_ssize_t stop, bint with_scores, bint reverse):
        cdef size_t left = checked_count(self, start, stop)
        cdef Place place
        cdef byte* entry
        found = []
        if left:
            place = place_of_rank(self, start)
        while left:
            entry = step(self, &place)
            if with_scores and reverse:
                found.append(score_of(entry))
            found.append(bytes_of(entry))
            if with_scores and not reverse:
                found.append(score_of(entry))
            left -= 1
        if reverse:
            found.reverse()
        return found

    cdef _held(self, byte* entry):
        return score_of(entry)

    cdef int _prepare_removal(self, Item* member) except -1:
        cdef Place place
        Roster._prepare_removal(self, member)
        if only_page(self) == NULL and find_place(self, member, &place):
            own_page(self, &place)
        return 0

    cdef bint _remove(self, Item* member) except -1:
        cdef Place place
        if only_page(self) != NULL:
            return Roster._remove(self, member)
        if not find_place(self, member, &place):
            return False
        own_page(self, &place)
        self._remove_hashed(member)
        delete(self, &place, 1)
        return True


cdef Py_ssize_t checked_count(Ranking ranking, Py_ssize_t start, Py_ssize_t stop) except -1:
    if not 0 <= start <= stop <= ranking.length():
        raise IndexError(start, stop)
    return stop - start


# Finding a place.

cdef inline bint is_before(double score, byte* entry, Bound* bound) noexcept:
    cdef Text name
    cdef int order
    if bound.by_score and score != bound.score:
        return score < bound.score
    if bound.name == NULL:
        return bound.or_equal
    if entry[0] < INTEGER:
        name.start, name.length = <char*>entry + 1, entry[0]
    else:
        read_text(&name, entry)
    order = memcmp(name.start, bound.name, min(name.length, bound.length))
    if order:
        return order < 0
    return bound.or_equal if name.length == bound.length else name.length < bound.length


cdef inline size_t last_link_before(Shelf* shelf, Bound* bound) noexcept:
    """The last link whose first entry is before the bound, or else the first link."""
    cdef size_t low = 0, high = shelf.length, middle
    cdef double lowest
    cdef Page* page
    cdef bint before
    while high - low > 1:
        middle = (low + high) // 2
        lowest = links(shelf)[middle].lowest
        if bound.by_score and lowest != bound.score:
            before = lowest < bound.score
        else:
            page = page_at(shelf_at(shelf, middle), 0) if shelf.is_top else page_at(shelf, middle)
            before = is_before(lowest, first_entry(page), bound)
        if before:
            low = middle
        else:
            high = middle
    return low


cdef Place place_of_bound(Ranking ranking, Bound* bound, size_t* previous_offset) noexcept:
    """Just after the last entry that is before the bound, and in the same page."""
    cdef Place place = Place(0, 0, 0, 0)
    cdef Shelf* top
    cdef size_t line
    if only_page(ranking) == NULL:
        top = annex_of(ranking).ordered
        place.shelf = last_link_before(top, bound)
        place.page = last_link_before(shelf_at(top, place.shelf), bound)
    cdef Page* page = page_of(ranking, &place)
    if page == NULL:
        return place
    for line in range(1, 8):
        __builtin_prefetch(<char*>page + line * CACHE_LINE)
    # Stepping over an entry costs a fraction of comparing it, so only the last of a run is.
    cdef byte* entry = first_entry(page)
    cdef byte* last
    cdef size_t left = page.count, run
    while left:
        run, last = (left + 1) // 2, entry
        for line in range(1, run):
            last = after_entry(page, last)
        if is_before(score_of(last), last, bound):
            previous_offset[0] = last - first_entry(page)
            entry = after_entry(page, last)
            place.index += run
            left -= run
        else:
            left = run - 1
    place.offset = entry - first_entry(page)
    return place


cdef inline Place place_of_entry(Ranking ranking, Bound* bound) noexcept:
    """Of the entry that equals a bound with `or_equal`."""
    cdef size_t offset = 0
    cdef Place place = place_of_bound(ranking, bound, &offset)
    return Place(place.shelf, place.page, place.index - 1, offset)


cdef bint find_place(Ranking ranking, Item* member, Place* place) noexcept:
    cdef byte* entry = ranking._find(member)
    cdef Text name
    if entry == NULL:
        return False
    read_text(&name, entry)
    cdef Bound bound = Bound(score_of(entry), name.start, name.length, True, True)
    place[0] = place_of_entry(ranking, &bound)
    return True


cdef size_t count_before(Ranking ranking, Bound bound) noexcept:
    cdef size_t unused
    cdef Place place = place_of_bound(ranking, &bound, &unused)
    if only_page(ranking) != NULL:
        return place.index
    cdef Shelf* top = annex_of(ranking).ordered
    return (
        entries_before(top, place.shelf, annex_of(ranking).count)
        + entries_before(shelf_at(top, place.shelf), place.page, links(top)[place.shelf].count)
        + place.index
    )


cdef inline size_t entries_before(Shelf* shelf, size_t link, size_t total) noexcept:
    """It counts from the nearer end, as does `link_of_rank`."""
    cdef size_t index, count = 0
    if link <= shelf.length // 2:
        for index in range(link):
            count += links(shelf)[index].count
        return count
    for index in range(link, shelf.length):
        count += links(shelf)[index].count
    return total - count


cdef inline size_t link_of_rank(Shelf* shelf, size_t* rank, size_t total) noexcept:
    """Also makes `rank` count from that link's first entry."""
    cdef size_t index = 0, before = 0
    if rank[0] <= total // 2:
        while before + links(shelf)[index].count <= rank[0]:
            before += links(shelf)[index].count
            index += 1
    else:
        index, before = shelf.length, total
        while before > rank[0]:
            index -= 1
            before -= links(shelf)[index].count
    rank[0] -= before
    return index


cdef Place place_of_rank(Ranking ranking, size_t rank) noexcept:
    cdef Place place = Place(0, 0, rank, 0)
    cdef Shelf* top
    if only_page(ranking) == NULL:
        top = annex_of(ranking).ordered
        place.shelf = link_of_rank(top, &place.index, annex_of(ranking).count)
        place.page = link_of_rank(
            shelf_at(top, place.shelf), &place.index, links(top)[place.shelf].count
        )
    cdef Page* page = page_of(ranking, &place)
    place.offset = entry_at(page, place.index) - first_entry(page)
    return place


cdef inline Page* page_of(Ranking ranking, Place* place) noexcept:
    cdef Page** only = only_page(ranking)
    if only != NULL:
        return only[0]
    return page_at(shelf_at(annex_of(ranking).ordered, place.shelf), place.page)


cdef inline byte* step(Ranking ranking, Place* place) noexcept:
    """The next entry, which must exist. The place moves past it, and stays in its page."""
    cdef Page* page = page_of(ranking, place)
    if place.index == page.count:
        place[0] = Place(place.shelf, place.page + 1, 0, 0)
        if place.page == shelf_at(annex_of(ranking).ordered, place.shelf).length:
            place[0] = Place(place.shelf + 1, 0, 0, 0)
        page = page_of(ranking, place)
    cdef byte* entry = first_entry(page) + place.offset
    place.index += 1
    place.offset = after_entry(page, entry) - first_entry(page)
    return entry


# Changing the order.

cdef list ordered(Ranking ranking, list flat):
    """Put a batch that is being loaded into the order, and pass it on."""
    cdef Item member, held
    cdef Bound bound
    cdef Place place
    cdef Py_ssize_t index
    for index in range(1, len(flat), 2):
        encode_text(&member, flat[index - 1])
        bound = Bound(flat[index], member.text, member.length, True, True)
        encode_score(&held, bound.score)
        insert(ranking, &bound, &member, &held, &place)
    return flat


cdef Page* own_page(Ranking ranking, Place* place) except NULL:
    cdef Page** page = only_page(ranking)
    if page == NULL:
        page = <Page**>&own_path(&annex_of(ranking).ordered, place.shelf, place.page).child
    page_own(page)
    return page[0]


cdef int own_stretch(Ranking ranking, size_t start, size_t count) except -1:
    """After this, removing these ranks needs no memory."""
    cdef Place place = place_of_rank(ranking, start)
    cdef Item member
    deadlines = deadlines_of(ranking)
    while count:
        encode_stored(&member, step(ranking, &place))
        Roster._prepare_removal(ranking, &member)
        if deadlines is not None:
            deadlines._prepare_removal(&member)
        own_page(ranking, &place)
        count -= 1
    return 0


cdef int forget(Ranking ranking, Place* place, size_t count) except -1:
    """Remove some of a page's members from everywhere but the order."""
    cdef Place following = place[0]
    cdef Item member
    cdef bint is_large = only_page(ranking) == NULL
    deadlines = deadlines_of(ranking)
    while count and (is_large or deadlines is not None):
        encode_stored(&member, step(ranking, &following))
        if is_large:
            ranking._remove_hashed(&member)
        if deadlines is not None:
            deadlines._remove(&member)
        count -= 1
    return 0


cdef bint insert(Ranking ranking, Bound* bound, Item* member, Item* held, Place* place) except -1:
    """Sets the new entry's place. Returns whether a split has moved those of other pages."""
    cdef size_t unused
    cdef bint has_split = False
    place[0] = place_of_bound(ranking, bound, &unused)
    if only_page(ranking) != NULL:
        page_insert(only_page(ranking), place.offset, member, held)
        return False
    cdef Shelf** top = &annex_of(ranking).ordered
    while page_of(ranking, place).count >= PAGE_ENTRIES:
        if shelf_at(top[0], place.shelf).length >= SHELF_PAGES:
            split_shelf(top, place.shelf)
        else:
            split_page(top, place)
        has_split = True
        place[0] = place_of_bound(ranking, bound, &unused)
    cdef Link* link = own_path(top, place.shelf, place.page)
    page_insert(<Page**>&link.child, place.offset, member, held)
    link[0] = link_to(<Page*>link.child)
    count_in_top(top[0], place.shelf, 1)
    return has_split


cdef void delete(Ranking ranking, Place* place, size_t count) noexcept:
    """From a page that is owned."""
    if only_page(ranking) != NULL:
        page_delete(only_page(ranking), place.offset, count)
        return
    cdef Shelf** top = &annex_of(ranking).ordered
    cdef Shelf** shelf = <Shelf**>&links(top[0])[place.shelf].child
    cdef Link* link = links(shelf[0]) + place.page
    if count == link.count and shelf[0].length > 1:
        shelf_delete(shelf, place.page)
    elif count == link.count and top[0].length > 1:
        shelf_delete(top, place.shelf)
        return
    else:
        page_delete(<Page**>&link.child, place.offset, count)
        link[0] = link_to(<Page*>link.child)
    count_in_top(top[0], place.shelf, -<Py_ssize_t>count)


cdef inline Link link_to(Page* page) noexcept:
    return Link(page, page.count, score_of(first_entry(page)) if page.count else 0)


cdef inline void count_in_top(Shelf* top, size_t shelf, Py_ssize_t change) noexcept:
    links(top)[shelf].count += change
    links(top)[shelf].lowest = links(shelf_at(top, shelf))[0].lowest


cdef int split_page(Shelf** top, Place* place) except -1:
    cdef byte[PAGE_ENTRIES] sides
    cdef size_t index
    shelf_own(top, 0)
    shelf_own(<Shelf**>&links(top[0])[place.shelf].child, 1)
    cdef Shelf* shelf = shelf_at(top[0], place.shelf)
    cdef Page* page = page_at(shelf, place.page)
    for index in range(PAGE_ENTRIES):
        sides[index] = index >= PAGE_ENTRIES // 2
    cdef Page* lower = page_part(page, sides, 0)
    cdef Page* upper = page_part(page, sides, 1)
    if lower == NULL or upper == NULL:
        page_release(lower)
        page_release(upper)
        raise MemoryError
    page_release(page)
    links(shelf)[place.page] = link_to(lower)
    shelf_insert(shelf, place.page + 1, link_to(upper))
    return 0


cdef int split_shelf(Shelf** top, size_t index) except -1:
    cdef size_t moved = SHELF_PAGES // 2
    shelf_own(top, 1)
    shelf_own(<Shelf**>&links(top[0])[index].child, 0)
    cdef Shelf* lower = shelf_at(top[0], index)
    cdef Shelf* upper = shelf_new(False, moved)
    lower.length -= moved
    upper.length = moved
    memcpy(links(upper), links(lower) + lower.length, moved * sizeof(Link))
    cdef size_t count = 0, link
    for link in range(moved):
        count += links(upper)[link].count
    links(top[0])[index].count -= count
    shelf_insert(top[0], index + 1, Link(upper, count, links(upper)[0].lowest))
    return 0
