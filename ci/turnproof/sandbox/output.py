"""Keeps the start and the end of an output of any length, in constant memory."""

from turnproof.text import join_cut

END_BYTES = 16 * 1024


class HeadAndTail:
    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self._omitted = 0

    def add(self, data: bytes) -> None:
        room = END_BYTES - len(self._head)
        self._head += data[:room]
        tail = self._tail + data[room:]
        self._tail = tail[-END_BYTES:]
        self._omitted += len(tail) - len(self._tail)

    def text(self) -> str:
        return joined(self._head, self._tail, self._omitted)


def joined(head: bytes, tail: bytes, omitted: int) -> str:
    if not omitted:
        return (head + tail).decode(errors="replace")
    return join_cut(head.decode(errors="replace"), tail.decode(errors="replace"), omitted)
