"""A loopback model server whose every reply is a new, valid program. Its replies say nothing of search quality.

Usage: python mock_server.py SECONDS [LINES [SLOW_SECONDS]]
It prints its address, and waits SECONDS before each reply, or SLOW_SECONDS before one in ten. LINES of random numbers
pad each program. A GET tells how long it has kept callers waiting in all, and the time from its first call to its last
reply.
"""

import asyncio
import itertools
import json
import random
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

_numbers = itertools.count()
_load = {"waited": 0.0, "first": 0.0, "last": 0.0}


def program(number: int) -> str:
    rng = random.Random(number)
    text = f"def point():\n    return {rng.random():.9f}, {rng.random():.9f}\n"
    lines = range(int(sys.argv[2]) if sys.argv[2:] else 0)
    return text + "".join(f"weight_{at} = max({rng.random():.3f}, {rng.randrange(100)} / 100)\n" for at in lines)


def delay(number: int) -> float:
    """One call of each ten is slow, at a random place among them."""
    tens, place = divmod(number, 10)
    slow = float(sys.argv[3]) if sys.argv[3:] else 0
    return slow if slow and place == random.Random(tens).randrange(10) else float(sys.argv[1])


async def completion() -> dict[str, object]:
    number = next(_numbers)
    _load["first"] = _load["first"] or time.monotonic()
    await asyncio.sleep(delay(number))
    _load["waited"] += delay(number)
    _load["last"] = time.monotonic()
    message = {"role": "assistant", "content": f"```python\n{program(number)}```"}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    usage = {"prompt_tokens": 500, "completion_tokens": 20, "total_tokens": 520}
    return {"id": "mock", "model": "mock", "choices": [choice], "usage": usage}


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = re.search(rb"(?i)content-length: *(\d+)", head)
            await reader.readexactly(int(length[1]) if length else 0)
            body = json.dumps(_load if head.startswith(b"GET") else await completion()).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


@contextmanager
def serving(seconds: float = 0, lines: int = 0, slow: float = 0) -> Iterator[str]:
    """Its address, while it runs in a process of its own."""
    command = [sys.executable, __file__, str(seconds), str(lines), str(slow)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield next(server.stdout or iter(())).decode().strip()
        finally:
            server.kill()


def calls_in_flight(url: str) -> float:
    """How many that server has had on average, from its first call to its last reply."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
        load = json.load(answer)
    return float(load["waited"] / (load["last"] - load["first"]))


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=256)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
