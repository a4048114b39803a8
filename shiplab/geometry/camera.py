"""A pinhole camera with OpenCV's lens distortion, above the water."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from shiplab.errors import InputError, check_range
from shiplab.geometry.angles import rotation, wrap_180

MAX_PIXELS = 120_000_000

# With a compass, a level, a tape and a data sheet, people get to within about 3 deg of azimuth, 1 deg of pitch and
# roll, 10% of height and 5% of focal length. These are such errors' sigmas, in the order of `Calibration.covariance`.
TYPED_SIGMAS = (2.0, 0.6, 0.6, 0.06, 0.03)
TYPED_POSITION_SIGMA_M = 30.0
_UNKNOWN_PITCH_SIGMA_DEG = 5.0
_UNKNOWN_ROLL_SIGMA_DEG = 1.5

_LOOKING_NORTH = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


@dataclass(frozen=True, slots=True)
class Calibration:
    """How well a camera is known.

    `covariance` is over azimuth, pitch and roll in degrees, and the logarithms of height and focal length.
    `clock_offset_s` is added to the video's clock to get AIS time. `ais_mmsi` and `ais_span_s` say which reports
    were used, so that they are never used for scoring too.
    """

    covariance: tuple[tuple[float, ...], ...] = ((0.0,) * 5,) * 5
    position_sigma_m: float = 0.0
    clock_offset_s: float = 0.0
    residual_px: float = 0.0
    ais_mmsi: tuple[int, ...] = ()
    ais_span_s: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if [len(row) for row in self.covariance] != [5] * 5 or np.linalg.eigvalsh(self.covariance).min() < -1e-9:
            raise InputError("calibration.covariance must be a 5x5 covariance matrix. Run `shiplab calibrate` again.")


@lru_cache(maxsize=64)
def _attitude(azimuth_deg: float, pitch_deg: float, roll_deg: float) -> np.ndarray:
    return rotation(2, -roll_deg) @ rotation(0, -pitch_deg) @ _LOOKING_NORTH @ rotation(2, azimuth_deg)


@dataclass(frozen=True, slots=True)
class Camera:
    """Lens, height and attitude. An angle of None is unknown: renderers draw it as 0, and the fit solves for it.

    Angles turn in the order azimuth, pitch, roll. Positive pitch looks up; positive roll lowers the right side.
    Pixel centres are at integers.
    """

    image_size: tuple[int, int]
    focal_px: float | tuple[float, float]
    height_m: float
    principal_px: tuple[float, float] | None = None
    azimuth_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    latitude_deg: float | None = None
    longitude_deg: float | None = None
    distortion: tuple[float, ...] = ()
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        for side in self.image_size:
            check_range("image_size", side, 1)
        check_range("the number of pixels in image_size", math.prod(self.image_size), 1, MAX_PIXELS)
        for focal in np.atleast_1d(self.focal_px):
            check_range("focal_px", focal, 1)
        check_range("height_m", self.height_m, 0, above=True)
        check_range("azimuth_deg", self.azimuth_deg, -360, 360)
        check_range("pitch_deg", self.pitch_deg, -90, 90)
        check_range("roll_deg", self.roll_deg, -180, 180)
        check_range("latitude_deg", self.latitude_deg, -90, 90)
        check_range("longitude_deg", self.longitude_deg, -180, 180)
        if len(self.distortion) not in (0, 4, 5, 8, 12, 14):
            raise InputError(f"distortion has {len(self.distortion)} numbers; OpenCV's models have 4, 5, 8, 12 or 14.")

    @staticmethod
    def focal_for(width_px: int, hfov_deg: float) -> float:
        """The focal length in pixels that gives this horizontal field of view."""
        check_range("hfov_deg", hfov_deg, 0, 179, above=True)
        return width_px / 2 / math.tan(math.radians(hfov_deg) / 2)

    @property
    def matrix(self) -> np.ndarray:
        """The 3x3 intrinsic matrix."""
        fx, fy = self.focal_px * np.ones(2)
        cx, cy = self.principal_px or ((self.image_size[0] - 1) / 2, (self.image_size[1] - 1) / 2)
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])

    @property
    def hfov_deg(self) -> float:
        """The horizontal field of view, leaving distortion aside."""
        return 2 * math.degrees(math.atan(self.image_size[0] / 2 / self.matrix[0, 0]))

    @property
    def rotation(self) -> np.ndarray:
        """World directions to the camera's right, down and forward."""
        return _attitude(self.azimuth_deg or 0, self.pitch_deg or 0, self.roll_deg or 0).copy()

    @property
    def position(self) -> np.ndarray:
        """The camera's place in the world frame."""
        return np.array([0, 0, self.height_m])

    @property
    def projection(self) -> np.ndarray:
        """The 3x4 matrix from world points to undistorted pixels."""
        return self.matrix @ self.rotation @ np.column_stack([np.eye(3), -self.position])

    @property
    def is_distorted(self) -> bool:
        """Whether the lens departs from a pinhole."""
        return any(self.distortion)

    @property
    def covariance(self) -> np.ndarray:
        """How well the five quantities that `nudged` changes are known: as stated, or else as people can measure."""
        if self.calibration:
            return np.array(self.calibration.covariance)
        sigmas = np.array(TYPED_SIGMAS)
        if self.pitch_deg is None:
            sigmas[1] = _UNKNOWN_PITCH_SIGMA_DEG
        if self.roll_deg is None:
            sigmas[2] = _UNKNOWN_ROLL_SIGMA_DEG
        return np.diag(sigmas**2)

    def with_covariance(self, covariance: np.ndarray) -> "Camera":
        """The same camera, known this well."""
        record = self.calibration or Calibration(position_sigma_m=TYPED_POSITION_SIGMA_M)
        return replace(self, calibration=replace(record, covariance=tuple(map(tuple, covariance.tolist()))))

    def exact(self) -> "Camera":
        """The same camera with no uncertainty, as one that drew its pictures is."""
        return replace(self, calibration=Calibration())

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points (n, 3) in front of the camera as pixels (n, 2)."""
        ideal = (points - self.position) @ (self.matrix @ self.rotation).T
        return self.distort(ideal[:, :2] / ideal[:, 2:])

    def distort(self, pixels: np.ndarray) -> np.ndarray:
        """Pinhole pixels (n, 2) as the lens places them."""
        if not self.is_distorted:
            return pixels
        rays = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(self.matrix).T
        return cv2.projectPoints(rays, np.zeros(3), np.zeros(3), self.matrix, np.array(self.distortion))[0][:, 0]

    def undistort(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels (n, 2) as a pinhole with the same matrix would place them."""
        if not self.is_distorted:
            return pixels
        ideal = pixels.astype(float)
        step = np.eye(2) * 1e-2
        for _ in range(12):  # Newton's method: OpenCV's fixed five rounds leave whole pixels on wide lenses
            at = self.distort(ideal)
            slope = np.stack([(self.distort(ideal + d) - at) / 1e-2 for d in step], axis=2)
            ideal = ideal + np.clip(np.linalg.solve(slope, (pixels - at)[..., None])[..., 0], -200, 200)
        return ideal

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Unit world directions (n, 3) through pixels (n, 2)."""
        ideal = np.column_stack([self.undistort(pixels), np.ones(len(pixels))])
        rays = ideal @ np.linalg.inv(self.matrix).T @ self.rotation
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def resized(self, size: tuple[int, int]) -> "Camera":
        """The camera of the same frame stretched to `size`."""
        (fx, _, cx), (_, fy, cy) = self.matrix[:2].tolist()
        sx, sy = size[0] / self.image_size[0], size[1] / self.image_size[1]
        principal = ((cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5)
        return replace(self, image_size=size, focal_px=(fx * sx, fy * sy), principal_px=principal)

    def nudged(self, change: np.ndarray) -> "Camera":
        """This camera moved by a step in the five quantities that `Calibration.covariance` is over."""
        azimuth, pitch, roll, log_height, log_focal = change[:5].tolist()
        (fx, _, _), (_, fy, _) = (self.matrix[:2] * math.exp(log_focal)).tolist()
        return replace(
            self,
            azimuth_deg=((self.azimuth_deg or 0) + azimuth) % 360,
            pitch_deg=min(max((self.pitch_deg or 0) + pitch, -90), 90),
            roll_deg=wrap_180((self.roll_deg or 0) + roll),
            height_m=self.height_m * math.exp(log_height),
            focal_px=(fx, fy),
        )

    def cropped(self, left: int, top: int, size: tuple[int, int]) -> "Camera":
        """The camera of a window on this frame, which may reach past its edges."""
        cx, cy = self.matrix[:2, 2].tolist()
        return replace(self, image_size=size, principal_px=(cx - left, cy - top))

    def has_shape_of(self, size: tuple[int, int]) -> bool:
        """Whether a picture of this size could be a scaled copy of the camera's frame, to within a pixel."""
        own_width, own_height = self.image_size
        return abs(size[0] * own_height - size[1] * own_width) <= max(own_width, own_height)

    def for_image(self, size: tuple[int, int]) -> "Camera":
        """This camera for a scaled copy of its frame. An image of another shape is an error."""
        if not self.has_shape_of(size):
            raise InputError(
                f"the image is {size[0]}x{size[1]} but the camera is {self.image_size[0]}x{self.image_size[1]}, "
                "another shape. Use the whole frame, or a camera file made for this crop."
            )
        return self if size == self.image_size else self.resized(size)

    def rescale_note(self, size: tuple[int, int]) -> str | None:
        """What to tell the user when `for_image` rescales, since a crop of the same shape looks no different."""
        if tuple(size) == tuple(self.image_size):
            return None
        return (
            f"the camera was rescaled from {self.image_size[0]}x{self.image_size[1]} to {size[0]}x{size[1]}. "
            "That is right for a scaled copy of the whole frame, and wrong for a crop."
        )


def guessed_camera(image_size: tuple[int, int]) -> Camera:
    """A typical shore camera, for when nothing but the picture's size is known."""
    return Camera(image_size, 1.2 * image_size[0], 15.0)
