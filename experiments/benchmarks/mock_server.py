"""A loopback model server whose every reply is a new, valid program. Its replies say nothing of search quality.

Usage: python mock_server.py SECONDS [LINES]
It prints its address, and waits that long before each reply. LINES of random numbers pad each program.
"""

import asyncio
import itertools
import json
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_numbers = itertools.count()


def program(number: int) -> str:
    rng = random.Random(number)
    text = f"def point():\n    return {rng.random():.9f}, {rng.random():.9f}\n"
    lines = range(int(sys.argv[2]) if sys.argv[2:] else 0)
    return text + "".join(f"weight_{at} = max({rng.random():.3f}, {rng.randrange(100)} / 100)\n" for at in lines)


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = re.search(rb"(?i)content-length: *(\d+)", head)
            await reader.readexactly(int(length[1]) if length else 0)
            await asyncio.sleep(float(sys.argv[1]))
            message = {"role": "assistant", "content": f"```python\n{program(next(_numbers))}```"}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            usage = {"prompt_tokens": 500, "completion_tokens": 20, "total_tokens": 520}
            body = json.dumps({"id": "mock", "model": "mock", "choices": [choice], "usage": usage}).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


@contextmanager
def serving(seconds: float = 0, lines: int = 0) -> Iterator[str]:
    """Its address, while it runs in a process of its own."""
    with subprocess.Popen([sys.executable, __file__, str(seconds), str(lines)], stdout=subprocess.PIPE) as server:
        try:
            yield next(server.stdout or iter(())).decode().strip()
        finally:
            server.kill()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=256)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
