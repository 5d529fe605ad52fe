import random
import socket

import pytest

from keydbpy.connections.outbox import Outbox
from keydbpy.connections.transport import Transport


@pytest.fixture
def ends():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        yield Transport(ours), theirs


@pytest.mark.parametrize("seed", range(3))
def test_replies_and_mail_arrive_in_order_however_slowly_they_are_read(ends, seed):
    transport, reader = ends
    chance, outbox, written, received, sent = random.Random(seed), Outbox(), [], bytearray(), 0
    for _ in range(400):
        written.append(chance.randbytes(chance.choice([1, 40, 2000, 20_000, 150_000])))
        if chance.random() < 0.5:
            outbox.fresh.write(written[-1])
        else:
            outbox.leave_mail(written[-1])
            outbox.collect_mail()
        if chance.random() < 0.5:
            sent += outbox.send(transport)
            assert outbox.size() == sum(map(len, written)) - sent
        if sent > len(received) and chance.random() < 0.7:
            received += reader.recv(chance.randrange(1, 200_000))
    while (sent := sent + outbox.send(transport)) > len(received):
        received += reader.recv(2**20)
    assert received == b"".join(written)


def test_waiting_mail_is_the_sender_s_own_copy(ends):
    outbox, message = Outbox(), b"news" * 10
    outbox.fresh.write(bytes(2**23))
    outbox.send(ends[0])
    outbox.leave_mail(message)
    outbox.collect_mail()
    assert outbox.fresh.take_pieces()[0] is message
