"""The RDB format, of snapshots, AOF bases, full syncs and `DUMP` payloads."""
