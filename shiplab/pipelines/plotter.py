"""Sending ships to a chart plotter as NMEA targets."""

import socket
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from shiplab.formats.nmea import Target, target_sentences
from shiplab.media.addresses import socket_address, udp_socket
from shiplab.motion.states import ShipState

_TARGET_NUMBERS = 100


class Plotter:
    """NMEA has a hundred target numbers, so each is lent to a track, whose id goes in the target's name."""

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        _, host, port = socket_address("--nmea", address, ("udp",))
        self._socket, self._address = udp_socket("--nmea", host, port)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self._socket.setblocking(False)
        self._say = say
        self._is_failing = False
        self._free = deque(range(_TARGET_NUMBERS))  # longest unused first, so that no plotter joins two ships' trails
        self._shown: dict[int, Target] = {}

    def _target(self, state: ShipState) -> Target | None:
        if state.east_m is None or state.north_m is None or state.latitude_deg is None or state.longitude_deg is None:
            return None
        if state.track_id not in self._shown and not self._free:
            return None
        return Target(
            self._shown[state.track_id].number if state.track_id in self._shown else self._free.popleft(),
            f"{state.track_id} {state.name or 'CAMERA'}",
            "T" if state.status == "ok" else "Q",
            state.time_s,
            state.east_m,
            state.north_m,
            state.latitude_deg,
            state.longitude_deg,
            state.speed_kn,
            state.course_deg,
        )

    def send(self, states: Sequence[ShipState]) -> None:
        """Send the ships that have positions, and say once of every other target that it is lost."""
        targets = {state.track_id: target for state in states if (target := self._target(state))}
        lost = [replace(target, status="L") for track_id, target in self._shown.items() if track_id not in targets]
        self._free.extend(target.number for target in lost)
        self._shown = targets
        try:
            for target in (*lost, *targets.values()):
                for sentence in target_sentences(target):
                    self._socket.sendto(sentence.encode(), self._address)
                self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                self._say(f"--nmea: targets cannot be sent ({error.strerror}). Trying again each second.")
            self._is_failing = True

    def close(self) -> None:
        """Report every target lost."""
        self.send([])
        self._socket.close()
