"""`shiplab train weights`: MS-SSIM's scale weights, learned on labelled queries that no benchmark uses."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.library.exchange import angle_of
from shiplab.library.library import Library
from shiplab.library.store import as_library, store_library
from shiplab.matching.scale_weights import learn_weights, triplet_terms
from shiplab.media.executor import run
from shiplab.media.files import PathLike, expand
from shiplab.media.guard import claim
from shiplab.media.images import IMAGE_SUFFIXES, as_image, as_mask
from shiplab.pipelines.synthetic import paper_photos
from shiplab.vision.segmenter import Segmenter, load_segmenter, paste

_FIRST_SEED = 2**32  # benchmarks and data sets draw their scenes' seeds below this


def train_weights(
    library: PathLike | Library,
    *,
    queries: PathLike | None = None,
    mask: bool = False,
    count: int = 24,
    segmenter: PathLike | Segmenter | None = None,
    seed: int = 0,
) -> Library:
    """The library with learned weights; given as a path, its file is updated too.

    `queries` is a folder of photos, or with `mask` of masks, named by aspect. Without it, `count` scenes are
    rendered under each of the paper's three conditions.
    """
    check_range("--count", count, 1, 100_000)
    check_range("--seed", seed, 0)
    with claim("train weights", updates=[] if isinstance(library, Library) else [library]):
        learned = _learned(as_library(library), queries, mask, count, segmenter, seed)
        if not isinstance(library, Library):
            store_library(learned, library)
    return learned


def _learned(
    loaded: Library, queries: PathLike | None, mask: bool, count: int, segmenter: PathLike | Segmenter | None, seed: int
) -> Library:
    if queries is None:
        loaded.require_mesh("rendering queries. Pass --queries with a folder of photos named by aspect")
    find = None if mask and queries else load_segmenter(segmenter)

    def outline(image: np.ndarray) -> np.ndarray:
        return paste(find(image)[:1], image.shape) if find else image

    def from_file(path: str) -> list[tuple[np.ndarray, float]]:
        return [(outline(as_image(path) if find else as_mask(path)), angle_of(Path(path)))]

    def from_render(index: int) -> list[tuple[np.ndarray, float]]:
        rng = np.random.default_rng([seed, _FIRST_SEED, index])
        aspect_deg = float(rng.choice(loaded.aspects_deg))
        photos = paper_photos(loaded, aspect_deg, _FIRST_SEED + int(rng.integers(2**31)))[1]
        return [(outline(photo), aspect_deg) for photo in photos.values()]

    def triplets_of(source: str | int) -> list[np.ndarray]:
        labelled = from_file(source) if isinstance(source, str) else from_render(source)
        return [triplet_terms(query, aspect_deg, loaded) for query, aspect_deg in labelled if query.any()]

    sources: list[str | int] = [*(expand(queries, IMAGE_SUFFIXES) if queries else range(count))]
    if not (triplets := [triplet for found in run(triplets_of, sources, "Making queries") for triplet in found]):
        raise InputError("no ship was found in any query, so there is nothing to learn from.")
    return replace(loaded, scale_weights=learn_weights(triplets))
