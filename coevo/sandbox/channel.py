"""Length-prefixed messages over a pair of pipes, with deadlines and a size cap."""

import os
import select
import time
import weakref

_HEADER = 4  # bytes, which hold the length of the message that follows
_CHUNK = 65536  # bytes
_LONGEST_POLL = 2**31 - 1  # milliseconds


class Channel:
    """One end of a connection between two processes. Deadlines are values of `time.monotonic()`.

    Args:
        reader: The descriptor to receive from. The channel closes it.
        writer: The descriptor to send to. The channel closes it.
        cap: The size in bytes of the largest message that is accepted.
    """

    def __init__(self, reader: int, writer: int, cap: int = 2**32) -> None:
        self._reader = reader
        self._writer = writer
        self._cap = cap
        self._buffer = b""
        self._closer = weakref.finalize(self, _close, reader, writer)
        self._readable = select.poll()
        self._readable.register(reader, select.POLLIN)
        self._writable = select.poll()
        self._writable.register(writer, select.POLLOUT)
        os.set_blocking(writer, False)  # a peer that stops reading must not hold us past the deadline

    def send(self, message: bytes, deadline: float | None = None) -> None:
        """Send one message.

        Raises:
            EOFError: The other end is gone.
            TimeoutError: The deadline has passed.
        """
        unsent: bytes | memoryview = len(message).to_bytes(_HEADER) + message
        while True:
            try:
                written = os.write(self._writer, unsent)
            except BlockingIOError:
                _wait(self._writable, deadline)
            except BrokenPipeError:
                raise EOFError from None
            else:
                if written == len(unsent):
                    return
                unsent = memoryview(unsent)[written:]

    def receive(self, deadline: float | None = None) -> bytes:
        """Wait for the next message.

        Raises:
            EOFError: The other end is gone.
            TimeoutError: The deadline has passed.
            OverflowError: The message is larger than the cap.
        """
        data = self._buffer
        while len(data) < _HEADER:
            data += self._read(deadline)
        end = _HEADER + int.from_bytes(data[:_HEADER])
        if end > self._cap:
            raise OverflowError
        if len(data) < end:
            whole = bytearray(data)
            while len(whole) < end:
                whole += self._read(deadline)
            data = bytes(whole)
        self._buffer = data[end:]
        return data[_HEADER:end]

    def ready(self, seconds: float) -> bool:
        """Whether a message begins to arrive, or the other end closes, within `seconds`."""
        return bool(self._buffer or self._readable.poll(max(0.0, seconds) * 1000))

    def close(self) -> None:
        self._closer()

    def _read(self, deadline: float | None) -> bytes:
        if deadline is not None:
            _wait(self._readable, deadline)
        if chunk := os.read(self._reader, _CHUNK):
            return chunk
        raise EOFError


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _wait(poller: "select.poll", deadline: float | None) -> None:
    milliseconds = None
    if deadline is not None:
        milliseconds = min(max(0.0, deadline - time.monotonic()) * 1000, _LONGEST_POLL)
    if not poller.poll(milliseconds):
        raise TimeoutError
