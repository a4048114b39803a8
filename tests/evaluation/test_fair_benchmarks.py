import hashlib
import shutil

import numpy as np
import pytest

import shiplab
from shiplab.evaluation import passes
from shiplab.evaluation.baselines import Setting, tuned
from shiplab.evaluation.clips import Clip
from shiplab.evaluation.origin import origin_of
from shiplab.evaluation.other_haze import scattered
from shiplab.evaluation.similarity import structural_similarity
from shiplab.evaluation.speed_sweep import Choice, best_of
from shiplab.formats.results import interval
from shiplab.media.video import video_writer
from shiplab.renderer.scene.scenario import HARD_SCENARIOS, PAPER_SCENARIOS, SPEED_SCENARIOS, builtin_scenario


@pytest.fixture(scope="module")
def boxes(tmp_path_factory, simulated):
    """A rendered clip's truth, with its own boxes as detections, less one frame in seven."""
    folder = tmp_path_factory.mktemp("boxes") / "data"
    shutil.copytree(simulated.folder, folder, ignore=shutil.ignore_patterns("*.mp4"))
    lines = (folder / "gt.txt").read_text().splitlines(keepends=True)
    (folder / "det.txt").write_text("".join(line for line in lines if int(line.split(",")[0]) % 7))
    return folder


def test_tuning_and_tidying_help_the_baselines(tmp_path, boxes):
    rows = shiplab.benchmark_track(tmp_path, data=boxes, predictions=boxes / "gt.txt", fps=5).tables[0].rows
    scores = {(row["tracker"], row["variant"]): row["HOTA"] for row in rows}
    assert scores["gt", "yours"] == 100 and scores["ship", "boxes only"] > 90
    for name in ("sort", "deepsort", "bytetrack"):
        assert scores[name, "published"] <= scores[name, "tuned"] < scores[name, "tidied"] - 5


def test_the_papers_best_row_is_the_least_of_its_sweep(tmp_path, boxes):
    results = shiplab.benchmark_speed(tmp_path, data=boxes, fps=5)
    errors = {row["method"]: row["mae_kn"] for row in results.tables[0].rows}
    own = [row for row in results.tables[2].rows if row["tracker"] not in ("ship", "deepsort, true boxes")]
    swept = [value for row in own for value in row.values() if not isinstance(value, str)]
    assert errors["hull"] < errors["paper, at its best"] == min(swept) < own[0]["1_s"]
    true_kn = [case["true_speed_kn"] for case in results.cases if case["method"] == "hull"]
    assert errors["constant, 7.6 kn"] == pytest.approx(np.abs(np.subtract(true_kn, 7.6)).mean())
    assert "Speed (rendered)" in shiplab.report(tmp_path).read_text()


@pytest.mark.parametrize(("missing", "fps", "named"), [("camera.toml", 5, "camera.toml"), ("", None, "--fps")])
def test_what_a_speed_benchmark_lacks_is_named(tmp_path, boxes, missing, fps, named):
    data = shutil.copytree(boxes, tmp_path / "data", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(shiplab.InputError, match=named):
        shiplab.benchmark_speed(tmp_path / "out", data=data, fps=fps)


def test_a_setting_cannot_win_by_keeping_silent():
    full, silent = Choice("auto", "deepsort", 1), Choice("auto", "deepsort", 2)
    assert best_of({full: np.ones(4), silent: np.array([0, 0, np.nan, np.nan])}, [silent, full]) == full


def test_tuning_finds_each_best_choice_and_keeps_the_published_one_on_a_tie():
    best = tuned(Setting("sort"), lambda setting: (setting.memory_s == 30) + (setting.min_score == 0.6))
    assert best == Setting("sort", min_score=0.6, memory_s=30)


def test_a_pass_is_reused_until_the_code_changes(tmp_path, monkeypatch, scene):
    with video_writer(tmp_path / "video.mp4", 5) as write:
        for step in range(2):
            write(scene[2].image, step / 5)
    clip, made = Clip("turn", 0.5, tmp_path, tmp_path / "video.mp4"), []

    def monitor():
        made.append(shiplab.Monitor(outliner=False, viewpoint=False))
        return made[-1]

    def first_boxes():
        return passes.one_pass(clip, {"hull": passes.Method(monitor)})[1]["auto"][0].detections.boxes

    assert len(boxes := first_boxes()) and np.array_equal(boxes, first_boxes()) and len(made) == 1
    monkeypatch.setattr(passes, "_code_digest", lambda: b"other")
    first_boxes()
    assert len(made) == 2


def test_the_speed_scenes_run_from_rest_to_25_kn_and_the_others_stay_as_they_were():
    speeds = [ship.speed_kn for name in SPEED_SCENARIOS for ship in builtin_scenario(name).ships]
    assert (min(speeds), max(speeds)) == (0, 25) and np.diff(sorted(speeds)).max() <= 5
    ships = [ship for name in PAPER_SCENARIOS + HARD_SCENARIOS for ship in builtin_scenario(name).ships]
    text = " ".join(f"{ship.mesh} {ship.seed} {ship.east_m:.2f} {ship.course_deg:.2f}" for ship in ships)
    assert hashlib.sha256(text.encode()).hexdigest()[:12] == "76b640855563"


def test_only_what_shiplab_rendered_is_called_rendered(tmp_path, simulated):
    assert [origin_of(data) for data in (None, simulated.folder, tmp_path)] == ["rendered", "rendered", "real"]


def test_an_interval_is_no_narrower_for_repeating_each_ships_rows():
    errors = np.random.default_rng(0).random(8)
    assert interval([np.full(100, error) for error in errors]) == pytest.approx(interval(errors))


def test_the_unfamiliar_haze_thickens_with_its_level_and_veils_blue_most():
    stripes = np.zeros((64, 512, 3), np.uint8)
    stripes[:, ::2] = 200
    hazy = [scattered(stripes, level, np.random.default_rng(0)) / 255 for level in (0.3, 0.7)]
    thin, thick = ((one[:, ::2] ** 2.2 - one[:, 1::2] ** 2.2).mean((0, 1)) for one in hazy)
    assert np.all(thick < thin) and thick[2] < thick[1] < thick[0]


@pytest.mark.parametrize("rows", [7, 70, 71, 200])
def test_ssim_is_scikit_images(scene, rows):
    theirs = pytest.importorskip("skimage.metrics").structural_similarity
    clear = scene[2].image[280 : 280 + rows, 500:800]
    hazy = scattered(clear, 0.5, np.random.default_rng(0))
    assert structural_similarity(clear, hazy) == pytest.approx(theirs(clear, hazy, channel_axis=2), abs=1e-4)
