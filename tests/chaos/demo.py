"""A watched pair to try things on. Each line of input kills the primary."""

import signal
import sys
import tempfile

from tests.support.sentinels import NAME, WatchedPair

COUNT = "redis.call('INCR', KEYS[1])"


def show(pair):
    primary, replica = pair.roles()
    ticks = int(primary.client().get("ticks") or 0)
    print(f"primary {primary.port}, replica {replica.port}; the job has counted {ticks}")
    print("Press Enter to kill the primary, or Ctrl-C to stop.", flush=True)


def fail_over(pair):
    old, new = pair.roles()
    old.kill()
    print(f"Killed {old.port}. Waiting for the sentinels...", flush=True)
    pair.wait_for_promotion(new)
    print(f"They have promoted {new.port}. Bringing {old.port} back...", flush=True)
    old.start()
    pair.wait_until_whole()


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting two servers and three sentinels...", flush=True)
    with tempfile.TemporaryDirectory() as directory, WatchedPair(directory, 3000) as pair:
        ports = [sentinel.port for sentinel in pair.sentinels]
        print(f"Sentinels on 127.0.0.1, ports {ports}. Files and logs in {directory}")
        print(f"Try: redis-cli -p {ports[0]} SENTINEL get-master-addr-by-name {NAME}")
        client = pair.roles()[0].client()
        client.execute_command("KEYDB.CRON", "ticker", "REPEAT", 1000, COUNT, 1, "ticks")
        show(pair)
        for _ in sys.stdin:
            fail_over(pair)
            show(pair)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print()
