import socket
import time

import pytest

from shiplab.ais.nmea import nmea_lines
from shiplab.ais.sources import ais_feed


def line(mmsi, time_s=None, **fields):
    lines = nmea_lines(time_s or 0, {"type": 1, "mmsi": mmsi, "lat": 54.0, "lon": 8.0} | fields)
    return "".join(text if time_s else text.rpartition("\\")[2] for text in lines).encode()


def taken(feed, count):
    reports, end_s = [], time.monotonic() + 30
    while len(reports) < count and time.monotonic() < end_s:
        reports += feed.take()
        time.sleep(0.02)
    return reports


def test_a_tcp_feed_stamps_lines_joins_pieces_and_comes_back():
    said = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        with ais_feed(f"tcp://:{server.getsockname()[1]}", (54, 8), said.append) as feed:
            before_s = time.time()
            with server.accept()[0] as client:
                client.sendall(line(1, type=5, shipname="ALPHA") + line(9, lat=10) + line(8, 1e9) + line(1)[:20])
                time.sleep(0.05)
                client.sendall(line(1)[20:] + line(7)[:20])
            with server.accept()[0] as client:
                client.sendall(line(2))
                first, second = taken(feed, 2)
    assert (first.mmsi, first.vessel.name, second.mmsi, feed.reconnections) == (1, "ALPHA", 2, 1)
    assert before_s <= first.time_s <= second.time_s <= time.time()
    assert all(any(words in message for message in said) for words in ("s old by this clock", "was closed", "is back"))


def test_a_udp_feed_listens_on_loopback_and_takes_datagrams_with_no_line_end():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    with ais_feed(f"udp://:{address[1]}", None, print) as feed, socket.socket(type=socket.SOCK_DGRAM) as sender:
        assert feed.listener.getsockname() == address
        for data in (line(1).strip(), line(2).strip(), line(3)[:20], line(3)[20:]):
            sender.sendto(data, address)
        assert [report.mmsi for report in taken(feed, 3)] == [1, 2, 3]


def test_a_growing_file_is_followed_through_rotation_and_its_old_lines_are_not_stamped(tmp_path):
    path, earlier_s = tmp_path / "ais.nmea", round(time.time()) - 60
    path.write_bytes(line(9) + line(2, type=5, shipname="BRAVO") + line(1, earlier_s))
    with ais_feed(path, None, print) as feed:
        assert [(report.mmsi, report.time_s) for report in taken(feed, 1)] == [(1, earlier_s)]
        with path.open("ab") as file:
            file.write(line(2))
        [report] = taken(feed, 1)
        assert (report.vessel.name, report.time_s) == ("BRAVO", pytest.approx(time.time(), abs=30))
        path.rename(tmp_path / "old.nmea")
        path.write_bytes(line(3) * 9)
        assert len(taken(feed, 9)) == 9
