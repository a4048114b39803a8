"""Scoring headings on a folder of the user's own photos or masks."""

import json
from dataclasses import replace
from pathlib import Path

from shiplab.errors import InputError
from shiplab.evaluation.heading_scores import error_figure, rough_summary, scored, summary
from shiplab.formats.results import Results, Table
from shiplab.formats.tables import number, read_table, required_number
from shiplab.library.library import Library
from shiplab.media.files import PathLike, read_text
from shiplab.media.images import as_image
from shiplab.pipelines.heading import heading
from shiplab.pipelines.heading_overlay import draw_overlay
from shiplab.pipelines.heading_result import HeadingResult
from shiplab.vision.segmenter import Segmenter

_COLUMNS = {
    "image": ("file", "filename"),
    "heading_deg": ("heading",),
    "aspect_deg": ("aspect",),
    "status": (),
    "heading_sigma_deg": ("sigma_deg",),
}


def _read_predictions(path: PathLike, angle: str) -> dict[str, HeadingResult]:
    """Another method's answers by file name, from a CSV or from `heading --json` records."""
    if read_text(path).lstrip().startswith("{"):
        try:
            rows = [
                (n, {k: str(v) for k, v in json.loads(line).items()})
                for n, line in enumerate(read_text(path).splitlines(), 1)
                if line.strip()
            ]
        except (json.JSONDecodeError, AttributeError) as error:
            raise InputError(f"{path}: must hold one JSON object a line.") from error
    else:
        rows = list(read_table(path, _COLUMNS, ("image", angle)))
    answers = {}
    try:
        for _, row in reversed(rows):
            angles = {key: number(row[key] if key == angle else None) for key in ("heading_deg", "aspect_deg")}
            answers[Path(row["image"]).name] = HeadingResult(
                status=row.get("status") or "ok",
                heading_deg=angles["heading_deg"],
                aspect_deg=angles["aspect_deg"],
                heading_sigma_deg=number(row.get("heading_sigma_deg")),
            )
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: each record needs an image and a numeric {angle} ({error}).") from error
    return answers


def _read_truth(path: Path) -> tuple[str, dict[str, float]]:
    """Which angle a table gives, and its value for each image."""
    rows = list(read_table(path, _COLUMNS, ("image",)))
    angle = next((key for key in ("heading_deg", "aspect_deg") if any(row.get(key) for _, row in rows)), None)
    if angle is None:
        raise InputError(f"{path}: needs a row for each image, with a column heading_deg or aspect_deg.")
    return angle, {row["image"]: required_number(path, line, row, angle) for line, row in rows}


def add_own_data(
    results: Results,
    data: Path,
    library: Library | None,
    mask: bool,
    segmenter: Segmenter | None,
    predictions: PathLike | None,
    folder: Path,
) -> None:
    """Add the cases, tables and worst pictures of the largest ship in each image that `truth.csv` names."""
    angle, truth = _read_truth(data / "truth.csv")
    theirs = _read_predictions(predictions, angle) if predictions else {}
    camera = data / "camera.toml" if (data / "camera.toml").exists() else None
    method = "appearance" if library is None else "fit" if library.mesh else "ms-ssim"
    records = heading(
        [data / name for name in truth], library, mask=mask, camera=camera, method=method, segmenter=segmenter
    )
    ours = {record.image: record for record in reversed(records)}
    for name, true_deg in truth.items():
        answers = [replace(ours[str(data / name)], method=method)]
        if predictions:
            answer = theirs.get(Path(name).name, HeadingResult(status="error"))
            answers.append(replace(answer, method=Path(predictions).stem))
        results.cases += [{"condition": data.name, "image": name} | scored(true_deg, one, angle) for one in answers]
    results.tables += [
        Table("Your data", summary(results.cases, "method"), "No answer counts as 180 deg wrong."),
        Table("Your data, roughly", rough_summary(results.cases, "method"), "Answered is `ok` or `approximate`."),
    ]
    results.figures.append(error_figure("errors", results.cases, angle.removesuffix("_deg")))
    measured = [
        case
        for case in results.cases
        if case["method"] == method and case["status"] != "error" and not case["image"].endswith(".json")
    ]
    for case in sorted(measured, key=lambda case: -case["error_deg"])[:3]:
        path = data / case["image"]
        caption = f"{case['image']}: {case['error_deg']:.2f} deg off, {case['status']}"
        results.add_picture(folder, draw_overlay(as_image(path), [ours[str(path)]]), caption)
