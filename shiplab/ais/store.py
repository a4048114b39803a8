"""Reports kept by ship, to be asked for by time and place."""

from bisect import bisect_left, bisect_right
from typing import cast

from shiplab.ais.reports import AisLog, Report, Vessel, Window, without_false_zeros


def _time_s(report: Report) -> float:
    return cast(float, report.time_s)


class AisStore:
    """Takes reports in any order. Those with no time or no position, and repeats, are left out.

    `revision` rises with each change, so that what was made from the store can be kept until then.
    """

    def __init__(self) -> None:
        self.revision = 0
        self._reports: dict[int, list[Report]] = {}
        self._vessels: dict[int, Vessel] = {}

    def __len__(self) -> int:
        return sum(map(len, self._reports.values()))

    def add(self, report: Report) -> None:
        """Keep a report, and its vessel if it has one."""
        if report.time_s is None or report.latitude_deg is None or report.longitude_deg is None:
            return
        own = self._reports.setdefault(report.mmsi, [])
        place = bisect_right(own, report.time_s, key=_time_s)
        if not place or own[place - 1] != report:
            own.insert(place, report)
        if report.vessel:
            self._vessels[report.mmsi] = self.vessel(report.mmsi).updated(report.vessel)
        self.revision += 1

    def add_log(self, log: AisLog) -> None:
        """Keep a log's reports and vessels."""
        for report in log.reports:
            self.add(report)
        self._vessels |= {mmsi: self.vessel(mmsi).updated(vessel) for mmsi, vessel in log.vessels.items()}
        self.revision += 1

    def vessel(self, mmsi: int) -> Vessel:
        """What is known of a ship, which may be nothing."""
        return self._vessels.get(mmsi, Vessel())

    def within(self, window: Window) -> dict[int, list[Report]]:
        """Each ship's reports inside the window, in order of time."""
        found = {}
        for mmsi, own in self._reports.items():
            during = own[bisect_left(own, window.start_s, key=_time_s) : bisect_right(own, window.end_s, key=_time_s)]
            if near := [report for report in during if window.covers_place(report.latitude_deg, report.longitude_deg)]:
                found[mmsi] = without_false_zeros(near)
        return found

    def forget_before(self, time_s: float) -> None:
        """Drop older reports, and ships that have none left."""
        for mmsi, own in list(self._reports.items()):
            if count := bisect_left(own, time_s, key=_time_s):
                del own[:count]
                self.revision += 1
            if not own:
                del self._reports[mmsi]
                self._vessels.pop(mmsi, None)
