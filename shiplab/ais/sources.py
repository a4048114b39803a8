"""Live AIS: NMEA lines from a TCP server, from UDP datagrams, or from a file as it grows."""

import os
import re
import socket
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from shiplab.ais.nmea import Decoder
from shiplab.ais.reports import Report, Vessel, Window
from shiplab.errors import InputError
from shiplab.media.addresses import is_stream, socket_address, source_name, udp_socket
from shiplab.media.feeds import Feed
from shiplab.media.files import PathLike

OLDEST_S = 900.0  # how far a report's own time may lie before its arrival
_NEWEST_S = 60.0  # and after it
_SILENT_S = 200.0  # even a moored ship reports every 3 minutes
_POLL_S = 0.25
_CONNECT_S = 8.0
_CHUNK_BYTES = 65_536
_LONGEST_LINE = 4096
_TAIL_BYTES = 1_000_000  # of a file that was there already, for the names and sizes in it
_MOST_VESSELS = 20_000
_MOST_WAITING = 20_000
_SENTENCE_END = re.compile(rb",\d\*[0-9A-Fa-f]{2}[^!\\]*\Z")
_MISTIMED = "timed far from this machine's clock"


class AisFeed(Feed):
    """Collects the reports from around `site_deg`. Lines with no time of their own are stamped as they arrive."""

    def __init__(self, name: str, site_deg: tuple[float, float] | None, say: Callable[[str], None]) -> None:
        super().__init__(f"AIS {name}", say)
        self.reports = 0
        self._window = Window(centre_deg=site_deg)
        self._decoder = Decoder(Counter())
        self._vessels: dict[int, Vessel] = {}
        self._waiting: deque[Report] = deque(maxlen=_MOST_WAITING)
        self._unfinished = ""

    def take(self) -> list[Report]:
        """The reports since the last call."""
        self.check()
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    def status(self) -> dict[str, Any]:
        """Its health, and how many reports were used and left out."""
        return super().status() | {"reports": self.reports, "left_out": dict(self._decoder.skipped)}

    def _remember(self, mmsi: int, vessel: Vessel) -> None:
        self._vessels[mmsi] = self._vessels.pop(mmsi, Vessel()).updated(vessel)
        if len(self._vessels) > _MOST_VESSELS:
            del self._vessels[next(iter(self._vessels))]

    def _receive(self, data: bytes, *, is_new: bool = True) -> None:
        """Take the next bytes. Old ones cannot be stamped."""
        now_s = time.time()
        *lines, rest = (self._unfinished + data.decode(errors="replace")).replace("\r", "\n").split("\n")
        self._unfinished = rest[-_LONGEST_LINE:]
        for own_s, sentences in self._decoder.messages(lines):
            if is_new:
                self._heard()
            if static := self._decoder.vessel(sentences):
                self._remember(*static)
            time_s = own_s or (now_s if is_new else 0)
            if not now_s - OLDEST_S < time_s < now_s + _NEWEST_S:
                if is_new and not self._decoder.skipped[_MISTIMED]:
                    self._say(f"{self.name}: reports are {now_s - time_s:+,.0f} s old by this clock, so are left out.")
                self._decoder.skipped.update([_MISTIMED] * is_new)
            elif report := self._decoder.report(time_s, sentences, self._window):
                self.reports += 1
                self._waiting.append(replace(report, vessel=self._vessels.get(report.mmsi)))

    def _listen(self, read: Callable[[], bytes | None]) -> None:
        """Receive until `read` gives no bytes, or nothing is heard for long. It gives None while it waits."""
        started_s = time.monotonic()
        self._unfinished = ""
        while not self._closed.is_set() and (data := read()) != b"":
            if data:
                self._receive(data)
            if time.monotonic() - max(started_s, self._heard_s or started_s) > _SILENT_S:
                raise OSError(f"no AIS sentence for {_SILENT_S:g} s")


def _received(connection: socket.socket) -> bytes | None:
    try:
        return connection.recv(_CHUNK_BYTES)
    except TimeoutError:
        return None


class _TcpFeed(AisFeed):
    address: tuple[str, int]

    def _read(self) -> None:
        with socket.create_connection(self.address, _CONNECT_S) as connection:
            connection.settimeout(_POLL_S)
            self._listen(lambda: _received(connection))


class _UdpFeed(AisFeed):
    listener: socket.socket

    def bind(self, host: str, port: int) -> None:
        self.listener, address = udp_socket("--ais", host, port)
        self.listener.settimeout(_POLL_S)
        try:
            self.listener.bind(address)
        except OSError as error:
            self.listener.close()
            raise InputError(
                f"--ais: cannot listen on {host}:{port} ({error.strerror}). Give a free port, and no host or one of "
                "this machine's own addresses."
            ) from error

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        self.listener.close()

    def _datagram(self) -> bytes | None:
        """Some senders end a datagram's last line, some do not, and some go on with it in the next."""
        if not (data := _received(self.listener)):
            return None
        return data + b"\n" if _SENTENCE_END.search(data) else data

    def _read(self) -> None:
        self._listen(self._datagram)


class _FileFeed(AisFeed):
    path: Path
    _place: tuple[int, int] | None = None  # the file's identity, and how far it was read

    def _more(self) -> bytes | None:
        """What was added, or the start of a file that has taken this one's name or was emptied."""
        with self.path.open("rb") as file:
            status = os.fstat(file.fileno())
            if self._place is None:
                file.seek(max(status.st_size - _TAIL_BYTES, 0))
                self._receive(file.read(_TAIL_BYTES), is_new=False)
            elif self._place[0] == status.st_ino and self._place[1] <= status.st_size:
                file.seek(self._place[1])
            data = file.read(_CHUNK_BYTES)
            self._place = status.st_ino, file.tell()
        if not data:
            self._closed.wait(_POLL_S)
        return data or None

    def _read(self) -> None:
        self._listen(self._more)


def ais_feed(source: PathLike, site_deg: tuple[float, float] | None, say: Callable[[str], None]) -> AisFeed:
    """The feed for `tcp://HOST:PORT`, which is connected to, `udp://HOST:PORT`, which is listened on, or a file."""
    if not is_stream(source):
        if not Path(source).is_file():
            raise InputError(f"--ais is {source}, which is no file. Give one, tcp://HOST:PORT or udp://:PORT.")
        file = _FileFeed(source_name(source), site_deg, say)
        file.path = Path(source)
        return file
    scheme, host, port = socket_address("--ais", os.fspath(source), ("tcp", "udp"))
    if scheme == "tcp":
        client = _TcpFeed(f"tcp://{host}:{port}", site_deg, say)
        client.address = host, port
        return client
    server = _UdpFeed(f"udp://{host}:{port}", site_deg, say)
    server.bind(host, port)
    return server
