import functools
import http.server
import json
import threading

import numpy as np
import pytest

import shiplab
from shiplab.evaluation.track_scores import Answers, partners
from shiplab.formats.datasets import read_labels
from shiplab.formats.results import column
from shiplab.geometry.angles import wrap_180
from shiplab.media.images import as_image, as_mask, iou
from shiplab.media.video import Video, video_writer
from shiplab.renderer.scene.scenario import builtin_scenario
from shiplab.renderer.scene.simulation import Simulation
from support import remux


def paired(scene, run):
    """For each true ship in each frame, what the run says of it, and the truth under names that start `true_`."""
    truth = Answers.read(scene, ("gt.txt", "truth.csv"))
    found = Answers.read(run)
    return [
        found.states.get((frame, track), {})
        | {f"true_{key}": value for key, value in truth.states[frame, ship].items()}
        for (frame, ship), track in partners(truth, found.boxes).items()
    ]


def speed_error(rows):
    return np.abs(column(rows, "speed_kn") - column(rows, "true_speed_kn")).mean()


def test_frames_resume_and_take_haze_by_depth(tmp_path):
    def render():
        shiplab.render(
            "tug", tmp_path / "a.h5", step_deg=120, frames=tmp_path / "frames", look=shiplab.Look(depth=True)
        )
        return {
            path.name: (path.read_bytes(), path.stat().st_mtime_ns)
            for path in (tmp_path / "frames" / "images").iterdir()
        }

    first = render()
    (tmp_path / "frames" / "images" / "120.0.png").unlink()
    again = render()
    assert again["0.0.png"] == first["0.0.png"] and again["120.0.png"][0] == first["120.0.png"][0]
    [result] = shiplab.heading(
        tmp_path / "frames/masks/120.0.png", tmp_path / "a.h5", mask=True, camera=tmp_path / "frames/camera.toml"
    )
    assert result.aspect_deg == pytest.approx(120, abs=0.2)
    [written] = shiplab.degrade(tmp_path / "frames/images/0.0.png", tmp_path / "hazy", haze=0.3)
    clear, hazy, ship = (
        as_image(written.input),
        as_image(written.output),
        as_mask(tmp_path / "frames/masks/0.0.png") > 0,
    )
    assert hazy[:5].std(axis=(0, 1)).max() == 0
    assert np.polyfit(clear[ship, 0], hazy[ship, 0], 1)[0] == pytest.approx(0.7, abs=0.05)


def test_both_data_set_formats_hold_the_same_ships(tmp_path):
    coco, yolo = (
        read_labels(shiplab.dataset(["tug"], count=5, output=tmp_path / f, format=f, size=(480, 270)))
        for f in ("coco", "yolo")
    )
    assert len(coco) == len(yolo) == 4 and (tmp_path / "yolo" / "images" / "val").is_dir()
    for ours, theirs in zip(coco, yolo, strict=True):
        assert ours.boxes_px((480, 270)) == pytest.approx(theirs.boxes_px((480, 270)), abs=0.01)
    assert iou(*(np.stack([label.mask((480, 270)) > 127 for label in labels]) for labels in (coco, yolo))) > 0.93


@pytest.mark.parametrize("level", [0, 0.5])
def test_video_becomes_speeds_and_identities(tmp_path, simulated, level):
    folder = simulated.folder
    run = shiplab.track(
        simulated.videos[level], tmp_path, camera=folder / "camera.toml", ais=folder / "ais.nmea", start=simulated.start
    )
    assert sorted(ship.mmsi for ship in run.ships) == [999000001, 999000002, 999000003]
    assert speed_error(paired(folder, tmp_path)) < 0.2
    assert any("dehazed" in note for note in run.notes) == bool(level)
    assert len(list(Video(tmp_path / "annotated.mp4"))) == simulated.frames
    assert json.loads((tmp_path / "tracks.geojson").read_text())["features"][0]["geometry"]["coordinates"][
        0
    ] == pytest.approx([8, 54], abs=0.02)


def test_speed_follows_uneven_timestamps(tmp_path, simulated):
    with video_writer(tmp_path / "uneven.mp4", 24000 / 1001) as write:
        for frame in Video(simulated.videos[0]):
            if frame.number % 7 not in (3, 4):
                write(frame.image, frame.time_s)
    videos = simulated.videos[0], tmp_path / "uneven.mp4"
    even, uneven = (
        sorted(
            s.speed_kn
            for s in shiplab.track(v, tmp_path, camera=simulated.folder / "camera.toml", pictures=False).ships
        )
        for v in videos
    )
    # Each ship is measured afresh on other frames, so its own noise differs; a wrong clock would move all three.
    assert np.mean(np.divide(uneven, even)) == pytest.approx(1, abs=0.01)


def test_a_stream_is_tracked_as_it_comes_and_its_password_is_not_kept(tmp_path, simulated):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    remux(simulated.videos[0], tmp_path / "live.ts")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://me:secret@127.0.0.1:{server.server_port}/live.ts?key=secret"
        run = shiplab.track(address, tmp_path / "run", camera=simulated.folder / "camera.toml")
        server.shutdown()
    assert len(run.ships) == 3 and all(6 < ship.speed_kn < 9.5 for ship in run.ships)
    assert "secret" not in (tmp_path / "run" / "results.json").read_text()


def test_camera_shake_is_cancelled(tmp_path):
    made = shiplab.simulate("shake", tmp_path / "scene", duration_s=8, fps=5, seed=7)
    shiplab.track(made.videos[0], tmp_path, camera=made.folder / "camera.toml", pictures=False)
    assert speed_error(paired(made.folder, tmp_path)) < 0.25


def test_a_turning_ship_of_unknown_size_is_within_its_sigma(tmp_path):
    made = shiplab.simulate("turn", tmp_path / "scene", duration_s=20, fps=2, seed=7)
    shiplab.track(made.videos[0], tmp_path, camera=made.folder / "camera.toml", pictures=False)
    rows = paired(made.folder, tmp_path)
    assert speed_error(rows) < min(0.2, 2 * column(rows, "speed_sigma_kn").mean())


def test_a_library_gives_heading_through_a_turn_from_a_low_camera(tmp_path):
    scenario = builtin_scenario("turn", 7, 12).model_copy(update={"fps": 2.5})
    scenario.camera = scenario.camera | {"height_m": 0.5, "pitch_deg": 2.0}
    made, library = (
        shiplab.simulate(scenario, tmp_path / "scene"),
        shiplab.build_library(Simulation(scenario).voyages[0].mesh, step_deg=90),
    )
    shiplab.track(made.videos[0], tmp_path, camera=made.folder / "camera.toml", library=library, pictures=False)
    rows = paired(made.folder, tmp_path)
    assert np.abs(wrap_180(column(rows, "heading_deg") - column(rows, "true_heading_deg"))).mean() < 1
    assert speed_error(rows) < 0.25


def test_picture_commands_take_video(tmp_path, simulated):
    with video_writer(tmp_path / "a.mp4", 5) as write:
        for frame, _ in zip(Video(simulated.videos[0.5]), range(3), strict=False):
            write(frame.image, frame.time_s)
    for command in (functools.partial(shiplab.degrade, droplets=0.1), shiplab.enhance, shiplab.dehaze, shiplab.segment):
        [written] = command(tmp_path / "a.mp4", tmp_path / "out", force=True)
        assert [frame.time_s for frame in Video(written.output)] == pytest.approx([0, 0.2, 0.4])
    assert {(found.frame, round(found.time_s, 3)) for found in shiplab.detect(tmp_path / "a.mp4")} == {
        (1, 0),
        (2, 0.2),
        (3, 0.4),
    }


def test_every_ship_is_held_at_dusk_in_thick_haze(tmp_path):
    made = shiplab.simulate("low-light", tmp_path / "scene", duration_s=20, fps=5, haze=[0.7], seed=1)
    run = shiplab.track(made.videos[0.7], tmp_path / "run", camera=made.folder / "camera.toml", pictures=False)
    rows = paired(made.folder, tmp_path / "run")
    reported = [row for row in rows if row.get("speed_kn") is not None]
    assert len(run.ships) == 3 and len(reported) > 0.95 * len(rows)
    assert speed_error(reported) < 0.15
