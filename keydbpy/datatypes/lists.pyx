# cython: cdivision=True
"""The compiled twin of `lists.py`, which documents each operation.

The elements are listpack items, in blocks of up to 4 KB; a larger one has a block to itself.
No block is empty. A list's root is its only part, or else points to a directory of its parts, which
has room at both ends. Copies share blocks, and whoever would change a shared block copies it first.
"""

from libc.stdint cimport UINT16_MAX, UINT32_MAX, uint8_t, uint16_t
from libc.string cimport memcpy, memmove

from keydbpy.datatypes.listpack cimport (
    Item, after_item, before_item, compact, element_of, item_at, item_of, put_item, same_item,
    stored_size,
)
from shards.heap cimport heap_alloc, heap_free, heap_realloc

cdef extern from *:
    int __ATOMIC_ACQUIRE, __ATOMIC_ACQ_REL
    uint32_t __atomic_load_n(uint32_t*, int)
    uint32_t __atomic_add_fetch(uint32_t*, int, int)

# The items follow it. Its holders may be under different locks, so the count is atomic.
ctypedef struct Block:
    uint32_t holders
    uint16_t count, size  # Of its part, once a list has shed it.

# The parts follow it, `first` of them unused.
ctypedef struct Directory:
    Py_ssize_t length, first, used, capacity

# A position in a list: a part, and an item in it.
ctypedef struct Place:
    Py_ssize_t part, item

cdef enum:
    BLOCK_BYTES = 4096 - 8
    # Neighbours this small are joined. It is less than a block, so that they do not split at once.
    JOINED_BYTES = 3072
    SAMPLES = 16

# In place of a root's size.
cdef uint32_t HAS_DIRECTORY = UINT32_MAX


cdef class List(Compact):
    def __init__(self, elements=None):
        if elements is not None:
            self.push(list(elements), 0, False)

    def __dealloc__(self):
        drop_parts(&self._root, 0, part_count(&self._root))

    cdef void* shed(self) noexcept:
        cdef Block* block = <Block*>self._root.memory
        if block == NULL or self._root.size > UINT16_MAX:
            return NULL
        block.count, block.size = self._root.count, self._root.size
        self._root = Part(NULL, 0, 0)
        return block

    cdef void adopt(self, void* block) noexcept:
        self._root = Part(block, (<Block*>block).count, (<Block*>block).size)

    cdef void drop(self, void* block) noexcept:
        cdef Part part = Part(block, 0, 0)
        release(&part)

    def type_name(self):
        return b"list"

    cpdef Py_ssize_t length(self) except -1:
        return length_of(&self._root)

    def copy(self):
        cdef List twin = List()
        cdef Part* parts = parts_of(&self._root)
        cdef Py_ssize_t index
        if part_count(&self._root) > 1:
            relocate(&twin._root, part_count(&self._root) + 2)
        for index in range(part_count(&self._root)):
            add_part(&twin._root, index, parts[index])
            __atomic_add_fetch(&(<Block*>parts[index].memory).holders, 1, __ATOMIC_ACQ_REL)
        return twin

    def memory_usage(self):
        cdef Py_ssize_t count = part_count(&self._root), samples = min(count, SAMPLES), index
        cdef size_t sampled = 0, usage = 0
        for index in range(samples):
            sampled += sizeof(Block) + parts_of(&self._root)[index * count // samples].size
        if self._root.size == HAS_DIRECTORY:
            usage = type(self).__basicsize__ + sizeof(Directory)
            usage += directory_of(&self._root).capacity * sizeof(Part)
        return usage + sampled * count // max(samples, 1)

    def elements(self):
        return self.between(0, self.length())

    cpdef bytes at(self, Py_ssize_t index):
        check(&self._root, index, index + 1)
        cdef Place place = locate(&self._root, index)
        return element_of(item_at(seek(parts_of(&self._root) + place.part, place.item)))

    cpdef list between(self, Py_ssize_t start, Py_ssize_t stop):
        cdef list found = []
        check(&self._root, start, stop)
        if start == stop:
            return found
        cdef Place place = locate(&self._root, start)
        cdef Part* part = parts_of(&self._root) + place.part
        cdef const uint8_t* at = seek(part, place.item)
        for _ in range(stop - start):
            if at == end_of(part):
                part += 1
                at = start_of(part)
            found.append(element_of(item_at(at)))
            at = after_item(at)
        return found

    cpdef push(self, list elements, Py_ssize_t first, bint left):
        cdef Py_ssize_t before = self.length(), index, added
        try:
            for index in range(first, len(elements)):
                push_item(&self._root, checked_item(elements[index]), left)
        except BaseException:
            # The blocks that were added to are this list's own, so this allocates nothing.
            added = self.length() - before if left else 0
            self.keep(added, added + before)
            raise

    def push_prefixed(self, bytes data not None, Py_ssize_t position, Py_ssize_t count):
        cdef const uint8_t* at = data
        cdef Py_ssize_t size = len(data), start, length
        while count > 0 and 0 <= position < size - 1 and at[position] < 0x80:
            start, length = position + 1, at[position]
            if length >= 0x40:
                start, length = start + 1, (length & 0x3F) << 8 | at[start]
            if start + length > size:
                break
            push_item(&self._root, compact(Item(<const char*>at + start, length)), False)
            position, count = start + length, count - 1
        return position

    cpdef bytes pop(self, bint left):
        cdef Py_ssize_t size = self.length()
        element = self.at(0 if left else size - 1)
        self.keep(left, size - 1 + left)
        return element

    cpdef list pop_many(self, Py_ssize_t count, bint left):
        cdef Py_ssize_t size = self.length()
        count = min(count, size)
        if left:
            elements = self.between(0, count)
            self.keep(count, size)
        else:
            elements = self.between(size - count, size)
            elements.reverse()
            self.keep(0, size - count)
        return elements

    def insert(self, Py_ssize_t index, element):
        check(&self._root, index, index)
        if index == 0 or index == self.length():
            push_item(&self._root, checked_item(element), index == 0)
        else:
            insert_item(&self._root, locate(&self._root, index), checked_item(element))

    def replace(self, Py_ssize_t index, element):
        check(&self._root, index, index + 1)
        cdef Item item = checked_item(element)
        cdef Place place = locate(&self._root, index)
        cdef Part* part = parts_of(&self._root) + place.part
        cdef const uint8_t* at = seek(part, place.item)
        cdef size_t old_size = after_item(at) - at
        if part.count == 1 or part.size - old_size + stored_size(item) <= BLOCK_BYTES:
            put_item(splice(part, at - start_of(part), old_size, stored_size(item)), item)
            return
        # With the block its own, nothing can fail after the insertion.
        own(part)
        insert_item(&self._root, place, item)
        place = locate(&self._root, index + 1)
        cut(&self._root, place.part, place.item, place.item + 1)
        join_small_parts(&self._root, place.part - 1, place.part + 1)

    cpdef keep(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Part* root = &self._root
        cdef Place first = Place(0, 0), last
        check(root, start, stop)
        if start == stop:
            drop_parts(root, 0, part_count(root))
            return
        if start > 0:
            first = locate(root, start)
            if first.item > 0:
                own(parts_of(root) + first.part)
        if stop < length_of(root):
            last = locate(root, stop - 1)
            cut(root, last.part, last.item + 1, parts_of(root)[last.part].count)
            drop_parts(root, last.part + 1, part_count(root))
        cut(root, first.part, 0, first.item)
        drop_parts(root, 0, first.part)

    def positions_of(
        self, element, bint from_left, Py_ssize_t skipped, Py_ssize_t count, Py_ssize_t reach
    ):
        cdef Item wanted = checked_item(element)
        cdef Py_ssize_t size = self.length(), distance
        cdef Part* part = parts_of(&self._root) + (0 if from_left else part_count(&self._root) - 1)
        cdef const uint8_t* candidate
        cdef list found = []
        if size == 0 or count <= 0:
            return found
        cdef const uint8_t* at = start_of(part) if from_left else end_of(part)
        for distance in range(min(reach, size)):
            if from_left:
                if at == end_of(part):
                    part += 1
                    at = start_of(part)
                candidate, at = at, after_item(at)
            else:
                if at == start_of(part):
                    part -= 1
                    at = end_of(part)
                candidate = at = before_item(at)
            if same_item(item_at(candidate), wanted):
                if skipped > 0:
                    skipped -= 1
                    continue
                found.append(distance if from_left else size - 1 - distance)
                if len(found) == count:
                    break
        return found

    def remove(self, element, bint from_left, Py_ssize_t count):
        cdef Part* root = &self._root
        cdef Item wanted = checked_item(element)
        cdef Py_ssize_t parts = part_count(root), low = parts, high = -1, found = 0
        cdef Py_ssize_t step, index = 0, matches = 0, spared
        # All that can fail comes first.
        for step in range(parts):
            if found >= count:
                break
            index = step if from_left else parts - 1 - step
            matches = count_matches(parts_of(root) + index, wanted)
            if matches:
                own(parts_of(root) + index)
                found += matches
                low, high = min(low, index), max(high, index)
        # Only the part that was searched last can have more matches than are wanted.
        spared = max(found - count, 0)
        for step in range(low, high + 1):
            if step != index or spared == 0:
                remove_matches(root, step, wanted, 0, found)
            else:
                remove_matches(root, step, wanted, 0 if from_left else spared, matches - spared)
        join_small_parts(root, low - 1, high + 1)
        return found - spared


cdef inline Item checked_item(element) except *:
    cdef Item item = item_of(<bytes?>element)
    if item.text != NULL and item.number > UINT32_MAX - 2 * BLOCK_BYTES:
        raise MemoryError
    return item


# Blocks.

cdef inline uint8_t* start_of(Part* part) noexcept:
    return <uint8_t*>part.memory + sizeof(Block)


cdef inline uint8_t* end_of(Part* part) noexcept:
    return start_of(part) + part.size


cdef inline const uint8_t* seek(Part* part, Py_ssize_t item) noexcept:
    """Where an item starts, from the nearer end. The part's count gives its end."""
    cdef const uint8_t* at
    if item * 2 <= part.count:
        at = start_of(part)
        for _ in range(item):
            at = after_item(at)
    else:
        at = end_of(part)
        for _ in range(part.count - item):
            at = before_item(at)
    return at


cdef Part new_part(size_t count, size_t size) except *:
    cdef Block* block = <Block*>heap_alloc(sizeof(Block) + size)
    if block == NULL:
        raise MemoryError
    block.holders = 1
    return Part(block, count, size)


cdef inline void release(Part* part) noexcept:
    if __atomic_add_fetch(&(<Block*>part.memory).holders, -1, __ATOMIC_ACQ_REL) == 0:
        heap_free(part.memory)


cdef inline bint is_shared(Part* part) noexcept:
    return __atomic_load_n(&(<Block*>part.memory).holders, __ATOMIC_ACQUIRE) > 1


cdef inline int own(Part* part) except -1:
    cdef Part twin
    if is_shared(part):
        twin = new_part(part.count, part.size)
        memcpy(start_of(&twin), start_of(part), part.size)
        release(part)
        part[0] = twin
    return 0


cdef inline bint resize(Part* part, size_t size) noexcept:
    cdef void* memory = heap_realloc(part.memory, sizeof(Block) + size)
    if memory != NULL:
        part.memory = memory
    return memory != NULL


cdef uint8_t* splice(Part* part, size_t offset, size_t removed, size_t added) except NULL:
    """Replace some bytes by a gap, and return it. Shrinking an unshared block cannot fail."""
    cdef size_t size = part.size - removed + added
    own(part)
    if added > removed and not resize(part, size):
        raise MemoryError
    memmove(
        start_of(part) + offset + added,
        start_of(part) + offset + removed,
        part.size - offset - removed,
    )
    if added < removed:
        resize(part, size)
    part.size = size
    return start_of(part) + offset


cdef Py_ssize_t count_matches(Part* part, Item wanted) noexcept:
    cdef const uint8_t* at = start_of(part)
    cdef Py_ssize_t matches = 0
    while at < end_of(part):
        matches += same_item(item_at(at), wanted)
        at = after_item(at)
    return matches


# The root and its directory.

cdef inline Directory* directory_of(Part* root) noexcept:
    return <Directory*>root.memory


cdef inline Part* parts_of(Part* root) noexcept:
    if root.size != HAS_DIRECTORY:
        return root
    return <Part*>(directory_of(root) + 1) + directory_of(root).first


cdef inline Py_ssize_t part_count(Part* root) noexcept:
    return directory_of(root).used if root.size == HAS_DIRECTORY else root.memory != NULL


cdef inline Py_ssize_t length_of(Part* root) noexcept:
    return directory_of(root).length if root.size == HAS_DIRECTORY else root.count


cdef inline void recount(Part* root, Part* part, Py_ssize_t change) noexcept:
    part.count += change
    if root.size == HAS_DIRECTORY:
        directory_of(root).length += change


cdef inline int check(Part* root, Py_ssize_t start, Py_ssize_t stop) except -1:
    if not 0 <= start <= stop <= length_of(root):
        raise IndexError(start)
    return 0


cdef inline Place locate(Part* root, Py_ssize_t index) noexcept:
    """It walks the parts from the nearer end."""
    cdef Part* parts = parts_of(root)
    cdef Py_ssize_t part = 0
    if index * 2 < length_of(root):
        while index >= parts[part].count:
            index -= parts[part].count
            part += 1
        return Place(part, index)
    part = part_count(root)
    index -= length_of(root)
    while index < 0:
        part -= 1
        index += parts[part].count
    return Place(part, index)


cdef int relocate(Part* root, Py_ssize_t capacity) except -1:
    """Move the parts to the middle of a new directory."""
    cdef Py_ssize_t used = part_count(root)
    cdef Directory* moved = <Directory*>heap_alloc(sizeof(Directory) + capacity * sizeof(Part))
    if moved == NULL:
        raise MemoryError
    moved[0] = Directory(length_of(root), (capacity - used) // 2 if used else 1, used, capacity)
    memcpy(<Part*>(moved + 1) + moved.first, parts_of(root), used * sizeof(Part))
    if root.size == HAS_DIRECTORY:
        heap_free(root.memory)
    root[0] = Part(moved, 0, HAS_DIRECTORY)
    return 0


cdef int make_room(Part* root) except -1:
    """After it, one `add_part` cannot fail."""
    cdef Directory* directory = directory_of(root)
    if root.size == HAS_DIRECTORY:
        if 0 < directory.first < directory.capacity - directory.used:
            return 0
    return 0 if root.memory == NULL else relocate(root, 2 * part_count(root) + 2)


cdef void add_part(Part* root, Py_ssize_t index, Part part) noexcept:
    if root.memory == NULL:
        root[0] = part
        return
    cdef Directory* directory = directory_of(root)
    cdef Part* parts = parts_of(root)
    if index == 0 and directory.used > 0:
        directory.first -= 1
    else:
        memmove(parts + index + 1, parts + index, (directory.used - index) * sizeof(Part))
    parts_of(root)[index] = part
    directory.used += 1
    directory.length += part.count


cdef inline void drop_parts(Part* root, Py_ssize_t start, Py_ssize_t stop) noexcept:
    cdef Py_ssize_t index
    if start < stop:
        for index in range(start, stop):
            recount(root, parts_of(root) + index, -<Py_ssize_t>parts_of(root)[index].count)
            release(parts_of(root) + index)
        close_gap(root, start, stop)


cdef void close_gap(Part* root, Py_ssize_t start, Py_ssize_t stop) noexcept:
    """Forget parts whose blocks and counts are gone."""
    cdef Directory* directory = directory_of(root)
    cdef Part* parts = parts_of(root)
    if root.size != HAS_DIRECTORY:
        root[0] = Part(NULL, 0, 0)
        return
    if start == 0:
        directory.first += stop
    else:
        memmove(parts + start, parts + stop, (directory.used - stop) * sizeof(Part))
    directory.used -= stop - start
    if directory.used <= 1:
        root[0] = parts_of(root)[0] if directory.used else Part(NULL, 0, 0)
        heap_free(directory)
    elif directory.used * 8 < directory.capacity:
        try:
            relocate(root, 2 * directory.used + 2)
        except MemoryError:
            # The directory just stays large.
            pass


# Edits. Each either is made whole or leaves the elements as they were.

cdef inline bint has_room(Part* part, Item item) noexcept:
    return part.size + stored_size(item) <= BLOCK_BYTES


cdef inline int add_to(Part* root, Part* part, size_t offset, Item item) except -1:
    put_item(splice(part, offset, 0, stored_size(item)), item)
    recount(root, part, 1)
    return 0


cdef int add_alone(Part* root, Py_ssize_t index, Item item) except -1:
    make_room(root)
    cdef Part part = new_part(1, stored_size(item))
    put_item(start_of(&part), item)
    add_part(root, index, part)
    return 0


cdef inline int push_item(Part* root, Item item, bint left) except -1:
    cdef Py_ssize_t parts = part_count(root)
    cdef Part* part = parts_of(root) + (0 if left else parts - 1)
    if parts and has_room(part, item):
        return add_to(root, part, 0 if left else part.size, item)
    return add_alone(root, 0 if left else parts, item)


cdef int insert_item(Part* root, Place place, Item item) except -1:
    """Before the item at `place`."""
    cdef Part* part = parts_of(root) + place.part
    if has_room(part, item):
        return add_to(root, part, seek(part, place.item) - start_of(part), item)
    if place.item > 0:
        split(root, place)
        return insert_item(root, Place(place.part + 1, 0), item)
    if place.part > 0 and has_room(part - 1, item):
        return add_to(root, part - 1, (part - 1).size, item)
    return add_alone(root, place.part, item)


cdef int split(Part* root, Place place) except -1:
    """Move the items from `place` on to a new block."""
    make_room(root)
    cdef Part* part = parts_of(root) + place.part
    own(part)
    cdef const uint8_t* at = seek(part, place.item)
    cdef Part rest = new_part(part.count - place.item, end_of(part) - at)
    memcpy(start_of(&rest), at, rest.size)
    cut(root, place.part, place.item, part.count)
    add_part(root, place.part + 1, rest)
    return 0


cdef inline int cut(Part* root, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop) except -1:
    """Remove some items of one part. It cannot fail if the block is not shared."""
    cdef Part* part = parts_of(root) + index
    cdef const uint8_t* at
    if stop - start == part.count:
        drop_parts(root, index, index + 1)
    elif start < stop:
        at = seek(part, start)
        splice(part, at - start_of(part), seek(part, stop) - at, 0)
        recount(root, part, start - stop)
    return 0


cdef void remove_matches(
    Part* root, Py_ssize_t index, Item wanted, Py_ssize_t skipped, Py_ssize_t count
) noexcept:
    """A block with a match is not shared. It may be left empty, for `join_small_parts`."""
    cdef Part* part = parts_of(root) + index
    cdef const uint8_t* at = start_of(part)
    cdef const uint8_t* following
    cdef size_t size = 0
    cdef Py_ssize_t matches = 0, removed = 0
    cdef bint is_match
    while at < end_of(part):
        following = after_item(at)
        is_match = same_item(item_at(at), wanted)
        matches += is_match
        if is_match and matches > skipped and removed < count:
            removed += 1
        else:
            if removed:
                memmove(start_of(part) + size, at, following - at)
            size += following - at
        at = following
    if removed:
        resize(part, size)
        part.size = size
        recount(root, part, -removed)


cdef void join_small_parts(Part* root, Py_ssize_t low, Py_ssize_t high) noexcept:
    """From `low` to `high`, drop the empty parts, and join small neighbours if memory allows."""
    cdef Part* parts = parts_of(root)
    cdef Py_ssize_t index, kept
    low, high = max(low, 0), min(high, part_count(root) - 1)
    kept = low
    for index in range(low, high + 1):
        if parts[index].count == 0 or (kept > low and absorb(parts + kept - 1, parts + index)):
            release(parts + index)
        else:
            parts[kept] = parts[index]
            kept += 1
    if kept <= high:
        close_gap(root, kept, high + 1)


cdef bint absorb(Part* part, Part* following) noexcept:
    cdef size_t size = <size_t>part.size + following.size
    if size > JOINED_BYTES or is_shared(part) or not resize(part, size):
        return False
    memcpy(end_of(part), start_of(following), following.size)
    part[0] = Part(part.memory, part.count + following.count, size)
    return True
