"""A runtime for sharded work: threads, routing, locks, mailboxes and time."""
