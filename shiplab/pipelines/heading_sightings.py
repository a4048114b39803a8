"""The ships in a photo, each with its mask and a way to ask what its appearance says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shiplab.errors import InputError
from shiplab.geometry.boxes import overlaps
from shiplab.media.images import mask_box
from shiplab.vision.segmenter import Segment, Segmenter, paste
from shiplab.vision.viewpoint import AspectBelief, Viewpoint, ViewpointNetwork

_BOX_CONTEXT = 0.25  # of a given box's size, shown to the segmenter on each side
_BOX_SLACK = 0.03  # by which a ship may reach past a given box
_LEAST_BOX_PX = 8
_LEAST_AGREEMENT = 0.6  # IoU of the box that was looked at with the one that was seen in it


def checked_box(box: Sequence[float], shape: tuple[int, ...]) -> np.ndarray:
    """A user's left, top, right and bottom, cut to a picture of this shape."""
    inside = np.clip(np.array(box, float), -0.5, np.tile(shape[1::-1], 2) - 0.5)
    if not np.all(inside[2:] - inside[:2] >= _LEAST_BOX_PX):
        raise InputError(
            f"--box {','.join(f'{side:g}' for side in box)} covers under {_LEAST_BOX_PX} px of the "
            f"{shape[1]}x{shape[0]} picture. Give left,top,right,bottom in pixels."
        )
    return inside


def _window(box: np.ndarray, margin: float) -> tuple[slice, slice]:
    reach = margin * (box[2:] - box[:2])
    left, top = np.maximum(np.ceil(box[:2] - reach), 0).astype(int).tolist()
    right, bottom = np.floor(box[2:] + reach + 1).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


def only_in(mask: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A copy of a mask that is empty outside a box."""
    window = _window(box, _BOX_SLACK)
    kept = np.zeros_like(mask)
    kept[window] = mask[window]
    return kept


@dataclass(frozen=True, eq=False)
class Sighting:
    """What may be a ship. With no `segment`, there is only a box to look in."""

    image: np.ndarray
    viewpoint: Viewpoint
    box: np.ndarray
    segment: Segment | None = None

    @cached_property
    def mask(self) -> np.ndarray:
        """Its coverage of the whole picture."""
        return paste([self.segment] if self.segment else [], self.image.shape)

    def _fills_box(self, belief: AspectBelief) -> bool:
        return belief.box is None or overlaps(belief.box[None], self.box[None]).item() > _LEAST_AGREEMENT

    def _settled(self, belief: AspectBelief) -> AspectBelief:
        """A box that turns out to fit the ship badly is looked at again, drawn closer."""
        return belief if belief.box is None or self._fills_box(belief) else self.viewpoint(self.image, belief.box)

    def appearance(self) -> AspectBelief:
        """What it looks like."""
        return self._settled(self.viewpoint(self.image, self.box))

    def appearances(self) -> Iterator[AspectBelief]:
        """What it looks like at a glance, if the network can take one that fits the box; and then `appearance`."""
        if not isinstance(self.viewpoint, ViewpointNetwork):
            yield self.appearance()
            return
        looks = self.viewpoint.looks(self.image, self.box)
        if self._fills_box(glance := next(looks)):
            yield glance
        yield self._settled(next(looks))


def _sighting(image: np.ndarray, viewpoint: Viewpoint, segment: Segment) -> Sighting | None:
    box = mask_box(segment.coverage > 127)
    return box and Sighting(image, viewpoint, np.add(box, (segment.left, segment.top) * 2), segment)


def sight_ships(image: np.ndarray, segmenter: Segmenter, viewpoint: Viewpoint) -> list[Sighting]:
    """Whatever the segmenter outlines, the largest first; or, failing that, the whole picture."""
    found = (_sighting(image, viewpoint, segment) for segment in segmenter(image))
    whole = Sighting(image, viewpoint, np.array([0, 0, *image.shape[1::-1]]) - 0.5)
    return [sighting for sighting in found if sighting] or [whole]


def sight_ship_in(image: np.ndarray, segmenter: Segmenter, viewpoint: Viewpoint, box: np.ndarray) -> Sighting:
    """The ship that fills most of a box."""
    rows, columns = _window(box, _BOX_CONTEXT)
    segments = [
        replace(segment, left=segment.left + columns.start, top=segment.top + rows.start)
        for segment in segmenter(np.ascontiguousarray(image[rows, columns]))
    ]
    mask = max((only_in(paste([one], image.shape), box) for one in segments), key=np.count_nonzero, default=None)
    return Sighting(image, viewpoint, box, None if mask is None else Segment(mask, 0, 0))
