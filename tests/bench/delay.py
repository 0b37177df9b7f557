"""A relay that makes the lab's machines seem far away, with no need for netem. Port 2200 + n leads to machine n."""

import asyncio
import functools
import sys

FIRST_PORT = 2200
_ONE_WAY_SECONDS = 0.010


async def _carry(reader, writer):
    loop = asyncio.get_running_loop()
    try:
        while data := await reader.read(1 << 16):
            loop.call_later(_ONE_WAY_SECONDS, writer.write, data)
    finally:
        loop.call_later(2 * _ONE_WAY_SECONDS, writer.close)


async def _relay(number, reader, writer):
    await asyncio.sleep(2 * _ONE_WAY_SECONDS)  # TCP's own handshake
    far_reader, far_writer = await asyncio.open_connection(f"10.77.0.{number}", 22)
    await asyncio.gather(_carry(reader, far_writer), _carry(far_reader, writer), return_exceptions=True)


async def _serve(numbers):
    for number in numbers:
        await asyncio.start_server(functools.partial(_relay, number), "127.0.0.1", FIRST_PORT + number)
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(map(int, sys.argv[1:])))
