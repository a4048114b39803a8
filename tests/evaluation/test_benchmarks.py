import numpy as np
import pytest

import shiplab
from shiplab import InputError
from shiplab.evaluation.detect import detection_scores
from shiplab.formats.results import Results, Table
from shiplab.media.images import write_image
from shiplab.vision.detections import Detections


def test_the_heading_benchmark_has_every_method_and_the_papers_figures(tmp_path, library):
    results = shiplab.benchmark_heading(library, tmp_path, quick=True, count=3)
    paper = results.tables[0].rows
    assert [row["method"] for row in paper[:4]] == ["ssim", "ms-ssim", "learned", "fit"]
    assert results.origin == "rendered" and "For context only" in results.tables[0].note
    assert len(paper) == 12 and paper[3]["mean_deg"] < 0.2
    assert {"results.json", "cases.csv", "scores.png", "errors.pdf", "sweeps.png", "gallery.jpg"} <= {
        path.name for path in tmp_path.iterdir()
    }
    (tmp_path / "scores.png").unlink()
    assert shiplab.report(tmp_path).read_text().count("data:image") == len(results.figures) + 3
    assert (tmp_path / "scores.png").exists()


def test_your_own_headings_are_scored_beside_another_methods(tmp_path, library, scene):
    write_image(tmp_path / "data" / "a.png", scene[2].mask())
    (tmp_path / "data" / "truth.csv").write_text("Image;Heading\na.png;63,7\n")
    (tmp_path / "rival.csv").write_text("image,heading_deg\nelsewhere/a.png,353.7\n")
    results = shiplab.benchmark_heading(
        library, tmp_path / "out", mask=True, data=tmp_path / "data", predictions=tmp_path / "rival.csv"
    )
    assert {row["method"]: row["mean_deg"] for row in results.tables[0].rows} == pytest.approx(
        {"fit": 0, "rival": 70}, abs=0.3
    )


def test_detection_scores_count_misses_false_alarms_and_ignored_ships():
    pytest.importorskip("pycocotools")
    truth = np.array([(0, 0, 50, 20, 0), (100, 0, 150, 20, 0), (200, 0, 210, 5, 1.0)])
    found = Detections(np.array([(0, 0, 50, 20), (200, 0, 210, 5), (300, 0, 350, 20.0)]), np.array([0.9, 0.8, 0.7]))
    scores = detection_scores([truth], [found])
    assert [scores[key] for key in ("ships", "precision", "recall", "map50")] == pytest.approx(
        [2, 0.5, 0.5, 0.5], abs=0.01
    )


def test_picture_benchmarks_take_your_data_and_predictions(tmp_path, scene):
    pytest.importorskip("pycocotools")
    data, frame = tmp_path / "data", scene[2]
    for path, pixels in {"data/images/a": frame.image, "data/masks/a": frame.mask(), "perfect/a": frame.mask()}.items():
        write_image(tmp_path / f"{path}.png", pixels[240:480])
    ours, perfect = (
        shiplab.benchmark_segment(tmp_path / "s", data=data, predictions=tmp_path / "perfect").tables[0].rows
    )
    assert 0.85 < ours["mean_iou"] < perfect["mean_iou"] == 1
    rows = {row["method"]: row for row in shiplab.benchmark_dehaze(tmp_path / "h", data=data).tables[0].rows}
    assert rows["airlight"]["mean_db"] > rows["untouched"]["mean_db"] + 6
    (tmp_path / "none.csv").write_text("image,left,top,right,bottom,score\na.png,0,0,900,20,1\n")
    rows = (
        shiplab.benchmark_detect(tmp_path / "d", data=data, predictions=tmp_path / "none.csv", hazy=False)
        .tables[0]
        .rows
    )
    assert [row["recall"] for row in rows] == [1, 0]


def test_a_report_keeps_text_as_text_and_compares_runs(tmp_path):
    for name, error in (("old", 0.5), ("new", 0.25)):
        Results(
            "heading",
            {"library": "<script>"},
            [Table("Errors", [{"ship": "<script>alert(1)</script>", "mean_deg": error}])],
        ).save(tmp_path / name)
    page = shiplab.report(tmp_path / "new", compare=tmp_path / "old").read_text()
    assert "<script" not in page and "&lt;script&gt;alert" in page
    assert "0.250 <small>was 0.500" in page
    with pytest.raises(InputError, match=r"holds no results\.json"):
        shiplab.report(tmp_path / "nothing")
