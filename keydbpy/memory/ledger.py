"""An estimate of the memory that the data takes, kept key by key."""

import sys
import threading
from time import perf_counter
from typing import Final

from keydbpy.keyspace.buckets import BUCKETS, key_copy_size
from keydbpy.keyspace.deadlines import deadline_size
from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.keyspace.table import Table

# Counted for a server with no keys, so that the smallest limits refuse the first write too.
EMPTY_SERVER: Final = 64 * 1024

# Sizes are kept in the allocator's units, which makes most of them integers that Python shares.
_UNIT: Final = 16
_SIZE_BITS: Final = 36
_SIZE_MASK: Final = (1 << _SIZE_BITS) - 1
# The mean cost of a place in a dict, with its spare room and the tables that it has outgrown.
_SLOT: Final = 48
_INTEGER: Final = sys.getsizeof(2**59)
# For a key of a usual length.
_DEADLINE: Final = deadline_size(bytes(16))
_FREE_INLINE: Final = 10_000


class Account:
    """One table's entries. Each holds a key's size and, above that, a note on its use."""

    def __init__(self) -> None:
        self.buckets: Final[dict[int, dict[bytes, int]]] = {}
        self.keys = 0
        self.units = 0
        self.bytes = 0
        # The next bucket to be measured whole. Until the last is, keys may be missing.
        self.census = 0


class Ledger:
    """A table's account and its stripe's total are guarded by the stripe's lock."""

    def __init__(self, keyspace: Keyspace) -> None:
        self.keeps_notes = False
        self._keyspace: Final = keyspace
        self._accounts: Final[list[dict[Table, Account]]] = [{} for _ in keyspace.stripes]
        self._totals: Final = [0] * len(keyspace.stripes)

    def used(self) -> int:
        """Safe without locks."""
        return EMPTY_SERVER + sum(self._totals)

    def update(self, table: Table, bucket: int, key: bytes) -> bool:
        """Measure a key again. Returns whether it is new to the ledger."""
        account = self._account(table)
        entries = account.buckets.get(bucket)
        if entries is None:
            entries = account.buckets[bucket] = {}
        old = entries.get(key, 0)
        size = table.memory_of(bucket, key)
        # The allocator rounds sizes up, by about an eighth.
        units = (_SLOT + _UNIT + key_copy_size(key) + size + size // 8) // _UNIT if size else 0
        if units:
            entries[key] = old & ~_SIZE_MASK | units
        elif old:
            del entries[key]
        if not entries:
            del account.buckets[bucket]
        account.keys += int(units > 0) - int(old > 0)
        account.units += units - (old & _SIZE_MASK)
        self._total_up(table, account)
        return units > 0 and not old

    def note(self, table: Table, bucket: int, key: bytes) -> int:
        """0 if there is none, and -1 if the ledger does not have the key."""
        entries = self._account(table).buckets.get(bucket)
        return -1 if entries is None else entries.get(key, -1) >> _SIZE_BITS

    def set_note(self, table: Table, bucket: int, key: bytes, note: int) -> None:
        entries = self._account(table).buckets[bucket]
        entries[key] = note << _SIZE_BITS | entries[key] & _SIZE_MASK

    def looks_behind(self) -> bool:
        """Whether keys came or went unreported, as a load's do. Without locks it is a hint."""
        for stripe in self._keyspace.stripes:
            for table in stripe.tables:
                account = self._accounts[stripe.index].get(table)
                if table.size != (0 if account is None else account.keys):
                    return True
        return False

    def catch_up(self, seconds: float) -> bool:
        """With every lock held, measure unreported keys for a while. Returns whether done."""
        stop_at = perf_counter() + seconds
        self.forget_replaced_tables()
        for stripe in self._keyspace.stripes:
            for table in stripe.tables:
                if not self._take_census(table, stop_at):
                    return False
        return True

    def forget_replaced_tables(self) -> None:
        """With every lock held."""
        for accounts in self._accounts:
            self._close([table for table in accounts if not self._keyspace.is_live(table)])

    def forget_everything(self) -> None:
        """With every lock held."""
        for accounts in self._accounts:
            self._close(list(accounts))

    def _account(self, table: Table) -> Account:
        accounts = self._accounts[table.stripe]
        account = accounts.get(table)
        if account is None:
            account = accounts[table] = Account()
            table.on_repack = self._repacked
        return account

    def _repacked(self, table: Table, bucket: int, key: bytes) -> None:
        self.update(table, bucket, key)

    def _total_up(self, table: Table, account: Account) -> None:
        size = account.units * _UNIT + table.deadlines.count * _DEADLINE
        if self.keeps_notes:
            size += account.keys * _INTEGER
        self._totals[table.stripe] += size - account.bytes
        account.bytes = size

    def _take_census(self, table: Table, stop_at: float) -> bool:
        account = self._account(table)
        while account.keys != table.size:
            if perf_counter() > stop_at:
                return False
            bucket = account.census
            known = account.buckets.get(bucket) or {}
            for key in known.keys() ^ table.keys_in(bucket):
                self.update(table, bucket, key)
            account.census = (bucket + 1) % BUCKETS
        return True

    def _close(self, tables: list[Table]) -> None:
        for table in tables:
            account = self._accounts[table.stripe].pop(table)
            table.on_repack = None
            self._totals[table.stripe] -= account.bytes
            if account.keys > _FREE_INLINE:
                threading.Thread(target=_free, args=(account,), name="free", daemon=True).start()


def _free(account: Account) -> None:
    while account.buckets:
        account.buckets.popitem()
