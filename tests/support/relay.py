"""A TCP relay in front of PostgreSQL that can lose the news of a commit."""

import asyncio
import re
import threading

import uvloop

from support.server import PATIENCE_SECONDS

# CommandComplete, then ReadyForQuery outside any transaction: the commit has been made.
_THEN_IDLE = rb"\x00Z\x00\x00\x00\x05I\Z"
EVENTS_STORED = re.compile(rb"INSERT 0 [1-9][0-9]*" + _THEN_IDLE)
LEAVES_STORED = re.compile(rb"COMMIT" + _THEN_IDLE)
# A DataRow with an id and a signature, which is how an append learns what it stored.
_SIGNATURE = re.compile(rb"D\0\0\0\x56\0\x02\0\0\0\x08.{8}\0\0\0\x40(.{64})", re.DOTALL)


class Relay:
    """`lost` holds the replies that were dropped."""

    def __init__(self, port):
        self.lost = []
        self.upstream = port
        self._wanted = None
        self._cut = threading.Event()
        self._writers = set()
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def cut_at(self, reply):
        """Drop the next such reply, and the connection with it. Returns once that is done."""
        self._cut.clear()
        self._wanted = reply
        assert self._cut.wait(PATIENCE_SECONDS), f"nothing answered {reply.pattern}"

    def lost_signatures(self):
        """Of the events that were stored without their replica hearing of it."""
        return {signature for reply in self.lost for signature in _SIGNATURE.findall(reply)}

    def _loses(self, reply):
        if not (self._wanted and self._wanted.search(reply)):
            return False
        self._wanted = None
        self.lost.append(reply)
        self._cut.set()
        return True

    async def _join(self, from_replica, to_replica):
        try:
            from_database, to_database = await asyncio.open_connection("127.0.0.1", self.upstream)
        except OSError:
            to_replica.close()
            return
        await asyncio.gather(
            self._pass_on(from_replica, to_database, lambda _: False),
            self._pass_on(from_database, to_replica, self._loses),
        )

    async def _pass_on(self, reader, writer, loses):
        self._writers.add(writer)
        try:
            while (data := await reader.read(1 << 20)) and not (writer.is_closing() or loses(data)):
                writer.write(data)
        except OSError:
            pass  # One end was killed, and now the other hears of it.
        finally:
            self._writers.discard(writer)
            writer.close()

    async def _close(self):
        self._server.close()
        for writer in list(self._writers):
            writer.close()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_SECONDS)

    def __enter__(self):
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._join, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(PATIENCE_SECONDS)
        self._loop.close()
