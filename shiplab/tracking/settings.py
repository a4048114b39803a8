"""How often a monitor looks, and how patient it is."""

from dataclasses import astuple, dataclass, fields

from shiplab.errors import check_range

TIME_SLACK_S = 0.01  # frames' times are rounded, so a period counts as over this much early


@dataclass(frozen=True, slots=True)
class TrackSettings:
    """All in seconds of video. Shorter periods take longer to run."""

    quick_step_s: float = 0.2  # between the detector's looks while a ship is new or fast
    steady_step_s: float = 1.0  # and while every ship holds steady
    survey_s: float = 3.0  # between searches of the whole frame for new ships
    outline_s: float = 2.0  # between outlines of a ship; half as long while it is new
    library_fit_s: float = 0.4  # between fits of a library's hull
    aspect_s: float = 8.0  # between looks at a ship's heading; a quarter as long while it is new
    least_track_s: float = 3.0  # a shorter track is a wave or a glint, unless the detector is sure of it
    coast_s: float = 10.0  # how long a ship that is not seen stays in the present

    def __post_init__(self) -> None:
        for field, value in zip(fields(self), astuple(self), strict=True):
            check_range(field.name, value, 0, 60, above=True)
