import bz2
import gzip
import lzma
import os
import tracemalloc
import zipfile
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shiplab
from shiplab import InputError
from shiplab.ais.files import read_ais, zstd
from shiplab.ais.nmea import nmea_lines
from shiplab.ais.reports import Report, Vessel, Window
from shiplab.ais.store import AisStore
from shiplab.formats.nmea import checksum
from shiplab.formats.tables import read_table
from shiplab.formats.times import parse_start
from shiplab.geometry.site import to_geographic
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


def bare(**fields):
    return [line.rpartition("\\")[2].strip() for line in report(**fields)]


def tag(body):
    return f"\\{body}*{checksum(body):02X}\\"


@pytest.mark.parametrize(
    "form",
    [
        "{line},1798804800,1798804809",
        "{line},d-119,S0006,t000010.00,T00.16,r003669945,1798804800",
        "{line} 2027-01-01 12:00:00",
        "2027-01-01T13:00:00+01:00 {line}",
        "1798804800000,{line}",
        tag("s:one") + tag("c:1798804800") + "{line}",
        tag("c:1798804800000000") + "{line}",
        tag("c:20270101120000") + "{line}",
        tag("1G2:9,c:1798804800") + "\n" + tag("2G2:9") + "{line}",
    ],
)
def test_every_way_of_timing_a_sentence(tmp_path, form):
    log = read(tmp_path, [form.format(line=bare()[0])])
    assert ([r.time_s for r in log.reports], log.skipped) == ([NOON], {})


@pytest.mark.parametrize("tags", [("1G2:77,s:sat", "2G2:77"), ("g:1-2-5,s:sat", "g:2-2-5"), ("s:sat", None)])
def test_parts_join_when_only_the_first_names_its_source(tmp_path, tags):
    parts = bare(type=5, shipname="TWO PART", to_bow=80, to_stern=20)
    log = read(tmp_path, [f"{tag(body) if body else ''}{part}\n" for body, part in zip(tags, parts, strict=True)])
    assert (log.vessels[1234].name, log.vessels[1234].length_m) == ("TWO PART", 100)


@pytest.mark.parametrize(
    "time",
    [
        *("20270101120000", "20270101120000000", "202701011200", "20270101T120000Z", "2027-01-01 12:00:00.000000 UTC"),
        *("1798804800", "1798804800.0", "1798804800000", "1798804800000000", "1798804800000000000"),
    ],
)
def test_every_way_of_timing_a_row(tmp_path, time):
    assert read(tmp_path, [NOAA, ROW.replace("2027-01-01T12:00:00", time)]).reports[0].time_s == NOON


def test_a_saturated_size_is_no_size(tmp_path):
    long = report(type=5, mmsi=1, to_bow=511, to_stern=20, to_port=10, to_starboard=12)
    wide = report(type=5, mmsi=2, to_bow=200, to_stern=20, to_port=63, to_starboard=2)
    assert [(v.length_m, v.beam_m) for v in read(tmp_path, long, wide).vessels.values()] == [(None, 22), (220, None)]
    table = read(tmp_path, [NOAA.replace("\n", ",Length,Width\n"), ROW.replace("\n", ",1022,126\n")])
    assert list(table.vessels.values()) == [Vessel("ALPHA")]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst", ".zip"])
def test_packed_logs_read_alike_and_cut_ones_say_so(tmp_path, suffix):
    plain, path = read(tmp_path, [NOAA, ROW]), tmp_path / f"day.csv{suffix}"
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("README.txt", "About this file")
            archive.writestr("logs/day.csv", NOAA + ROW)
    else:
        with {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}[suffix].open(path, "wt") as file:
            file.write(NOAA + ROW)
    assert read_ais(path) == plain
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut short"):
        read_ais(path)


def test_an_unclosed_quote_or_one_bad_row_costs_no_other(tmp_path):
    rows = [ROW.replace("367000140", str(mmsi)) for mmsi in range(1, 1001)]
    rows[4] = rows[4].replace("ALPHA", '"ALPHA')
    rows[5] = rows[5].replace("ALPHA", '"A, B"')
    rows[6] = rows[6].replace("2027-01-01T12:00:00", "0")
    log = read(tmp_path, [NOAA], rows)
    assert (len(log.reports), log.skipped) == (999, {"unreadable": 1})
    assert (log.vessels[5].name, log.vessels[6].name) == ("ALPHA", "A, B")
    with pytest.raises(InputError, match="line 6: a quote is not closed"):
        list(read_table(tmp_path / "log.txt", {"mmsi": ()}, ["mmsi"]))


@given(st.floats(-80, 80), st.floats(-180, 180), st.sampled_from([1, 18, 19, 27, "csv", "quoted"]))
def test_a_window_keeps_just_its_time_and_area(tmp_path_factory, latitude, longitude, kind):
    folder = tmp_path_factory.mktemp("ais")
    places = to_geographic((latitude, longitude), np.array([(38e3, 0), (-26e3, -26e3), (0, 42e3), (-42e3, 0), (0, 0)]))
    rows = [(NOON + 500 * (n == 5), n, *np.round(place, 5).tolist()) for n, place in enumerate(places, 1)]
    if kind in ("csv", "quoted"):
        form = '"A,B",{},{},{},{}\n' if kind == "csv" else '"A","{}","{}","{}","{}"\n'
        whole = read(folder, ["name,time,mmsi,lat,lon\n"], [form.format(*row) for row in rows])
    else:
        lines = [report(t, type=kind, mmsi=mmsi, lat=lat, lon=lon, speed=7) for t, mmsi, lat, lon in rows]
        whole = read(folder, report(NOON - 9000, type=5, mmsi=1, shipname="A,B"), *lines)
    window = Window(NOON - 10, NOON + 10, (latitude, longitude))
    log = read_ais(folder / "log.txt", window)
    assert log.reports == whole.reports[:2] and log.span_s == whole.span_s
    assert log.vessels[1].name.startswith("A")
    store = AisStore()
    store.add_log(whole)
    assert store.within(window) == {r.mmsi: [r] for r in log.reports}


def test_memory_does_not_grow_with_what_lies_outside_the_window(tmp_path):
    def peak_bytes(rows):
        (tmp_path / "day.csv").write_text(NOAA + ROW * rows)
        tracemalloc.start()
        read_ais(tmp_path / "day.csv", Window(0, 1))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(160_000) < 1.2 * peak_bytes(60_000)


def test_the_store_orders_reports_and_forgets():
    store = AisStore()
    for time_s in (30, 10, 20, 20, None):
        store.add(Report(time_s, 7, 54.0, 8.0, vessel=Vessel("A") if time_s == 10 else None))
    assert [r.time_s for r in store.within(Window(10, 20))[7]] == [10, 20] and store.vessel(7).name == "A"
    store.forget_before(31)
    assert (len(store), store.vessel(7)) == (0, Vessel())


def test_the_command_keeps_a_time_and_a_place(tmp_path):
    read(tmp_path, report(), report(NOON + 60), report(NOON + 60, mmsi=2, lat=55))
    done = run("ais", tmp_path / "log.txt", "--start", "2027-01-01T12:00:30Z", "--near", "54,8", "--json")
    assert [(r["time"], r["mmsi"]) for r in records(done)] == [("2027-01-01T12:01:00Z", 1234)]
