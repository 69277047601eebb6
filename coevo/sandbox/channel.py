"""Length-prefixed messages over a pair of pipes, with deadlines and a size cap."""

import os
import select
import time
import weakref


class Channel:
    """Raises EOFError if the other end is gone, TimeoutError past a deadline and OverflowError past the cap."""

    def __init__(self, reader: int, writer: int, cap: int = 2**32) -> None:
        self._reader, self._writer, self._cap = reader, writer, cap
        self._buffer = b""
        self._closer = weakref.finalize(self, _close, reader, writer)
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(reader, select.POLLIN)
        self._writable.register(writer, select.POLLOUT)
        os.set_blocking(writer, False)  # a peer that stops reading must not hold us past the deadline

    def send(self, message: bytes, deadline: float | None = None) -> None:
        data = memoryview(len(message).to_bytes(4) + message)
        while data:
            try:
                data = data[os.write(self._writer, data) :]
            except BlockingIOError:
                _wait(self._writable, deadline)
            except BrokenPipeError:
                raise EOFError from None

    def receive(self, deadline: float | None = None) -> bytes:
        data = self._buffer
        while len(data) < 4:
            data += self._read(deadline)
        end = 4 + int.from_bytes(data[:4])
        if end > self._cap:
            raise OverflowError
        if len(data) < end:
            whole = bytearray(data)
            while len(whole) < end:
                whole += self._read(deadline)
            data = bytes(whole)
        self._buffer = data[end:]
        return data[4:end]

    def ready(self, seconds: float) -> bool:
        """Whether a message, or the end, begins to arrive within `seconds`."""
        return bool(self._buffer or self._readable.poll(max(0.0, seconds) * 1000))

    def close(self) -> None:
        self._closer()

    def _read(self, deadline: float | None) -> bytes:
        if deadline is not None:
            _wait(self._readable, deadline)
        if chunk := os.read(self._reader, 65536):
            return chunk
        raise EOFError


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _wait(poller: "select.poll", deadline: float | None) -> None:
    if not poller.poll(None if deadline is None else min(max(0.0, deadline - time.monotonic()) * 1000, 2**31 - 1)):
        raise TimeoutError
