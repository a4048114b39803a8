import os
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shiplab
from shiplab import InputError
from shiplab.ais.files import read_ais
from shiplab.ais.nmea import nmea_lines
from shiplab.formats.times import parse_start
from support import DATA, needs_data, records, run

NOON = 1_798_804_800
NOAA = "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName\n"
ROW = "367000140,2027-01-01T12:00:00,40.5,-74.25,7.6,-60.6,246,ALPHA\n"


def report(time_s=NOON, **fields):
    return nmea_lines(
        time_s, {"type": 1, "mmsi": 1234, "lat": 54.0, "lon": 8.0, "speed": 7.6, "course": 40, "heading": 41} | fields
    )


def read(tmp_path, *lines):
    (tmp_path / "log.txt").write_text("".join(line for group in lines for line in group), encoding="utf-8")
    return read_ais(tmp_path / "log.txt")


def test_not_available_values_are_missing(tmp_path):
    long_range = report(NOON + 1, type=27, speed=63, course=511)
    first, second = read(tmp_path, report(heading=511, speed=102.3, course=360, lat=91, lon=181), long_range).reports
    assert (first.latitude_deg, first.longitude_deg, first.speed_kn, first.course_deg, first.heading_deg) == (None,) * 5
    assert (second.latitude_deg, second.speed_kn, second.course_deg) == (54, None, None)


def test_a_true_zero_heading_is_kept_and_a_false_one_is_not(tmp_path):
    true = [report(NOON + t, heading=heading, course=2) for t, heading in enumerate((0, 511, 0))]
    false = [report(NOON + t, heading=heading, mmsi=99) for t, heading in enumerate((0, 511, 0))]
    reports = read(tmp_path, *true, *false).reports
    assert [r.heading_deg for r in reports if r.mmsi == 1234] == [0, None, 0]
    assert [r.heading_deg for r in reports if r.mmsi == 99] == [None] * 3


def test_good_messages_are_kept_and_bad_ones_counted(tmp_path):
    def static(mmsi, name, channel):
        lines = nmea_lines(NOON, {"type": 5, "mmsi": mmsi, "shipname": name, "to_bow": 80, "to_stern": 20})
        tags, bodies = zip(*(line.replace(",A,", f",{channel},").split("!") for line in lines), strict=True)
        return [
            f"{tag}!{body[:-4]}*{reduce(int.__xor__, body[:-4].encode()):02X}\n"
            for tag, body in zip(tags, bodies, strict=True)
        ]

    a, b, corrupt = static(1, "ALPHA", "A"), static(2, "BRAVO", "B"), report(NOON + 9)[0].replace(",A,1", ",A,3")
    log = read(tmp_path, [a[0], b[0]], report(NOON + 5), [a[1], b[1], b[1], corrupt, "junk\n"], report(), report())
    assert [r.time_s for r in log.reports] == [NOON, NOON + 5]
    assert [(v.name, v.length_m, v.antenna_m[0]) for v in log.vessels.values()] == [
        ("ALPHA", 100, -30),
        ("BRAVO", 100, -30),
    ]
    assert log.skipped == {"orphan part": 1, "bad checksum": 1, "unreadable": 1, "repeat": 1}


def test_negative_noaa_courses_are_unwrapped(tmp_path):
    log = read(tmp_path, [NOAA, ROW, ROW.replace("-60.6", "-49.6").replace(":00,", ":09,")])
    assert [r.course_deg for r in log.reports] == [349.0, None]


def test_danish_dates_are_day_first_and_other_slashed_dates_are_refused(tmp_path):
    danish = "# Timestamp,Type of mobile,MMSI,Latitude,Longitude\n02/01/2027 12:00:00,Class A,219000001,55.5,12.5\n"
    assert read(tmp_path, [danish]).reports[0].time_s == NOON + 86_400
    with pytest.raises(InputError, match="day-first or month-first"):
        read(tmp_path, [NOAA, ROW.replace("2027-01-01T", "02/01/2027 ")])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("2027-01-01T12:00:00", "46388.5", "not Unix time"), ("-74.25", '"-74,250"', "thousands or decimals")],
)
def test_cells_that_could_be_misread_are_refused(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, [NOAA, ROW.replace(old, new)])


@pytest.mark.parametrize(
    "text",
    [
        (NOAA + ROW).replace(",", ";").replace(".", ","),
        "\ufeff" + NOAA.lower() + "\n\n" + ROW + ",,,,\n",
        (NOAA + ROW).replace("\n", "\r"),
        "Harbour export\n\n" + (NOAA + ROW).replace(",", "\t").replace("\n", "\r\n"),
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, [text]) == read(tmp_path, [NOAA, ROW])


@given(st.text(st.characters(max_codepoint=127), max_size=90))
def test_no_line_of_noise_costs_a_good_report(tmp_path_factory, noise):
    log = read(tmp_path_factory.mktemp("ais"), report(), [noise + "\n", "!AIVDM," + noise + "\n"], report(NOON + 1))
    assert len(log.reports) == 2


def test_a_start_needs_its_zone():
    assert parse_start("2027-01-01T20:00:00+08:00") == parse_start("2027-01-01 12:00z") == NOON
    with pytest.raises(InputError, match="no time zone"):
        parse_start("2027-01-01T12:00:00")


def test_the_hosts_time_zone_changes_nothing(tmp_path):
    read(tmp_path, [NOAA, ROW])
    done = run("ais", tmp_path / "log.txt", "--json", env=os.environ | {"TZ": "Asia/Tokyo"})
    assert [(r["time"], r["name"]) for r in records(done)] == [("2027-01-01T12:00:00Z", "ALPHA")]


@needs_data
def test_real_logs():
    positions, _ = shiplab.ais(DATA / "ais" / "noaa_nyharbor_20200630_first_hour.csv")
    assert len({p.mmsi for p in positions}) == 295
    assert min(p.course_deg for p in positions if p.course_deg is not None) >= 0
    assert shiplab.ais(DATA / "ais" / "dma_stream_pghp.nmea")[0][0].time.startswith("2010-06-11T11:46")
    assert shiplab.ais(DATA / "ais" / "libais_tagblock_multipart.nmea")[1] == {}
    assert shiplab.ais(DATA / "ais" / "pyais_untimed.nmea")[1]["unreadable"] == 100
