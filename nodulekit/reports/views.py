"""The pictures of a patient's report: each nodule with its calipers, and where the nodules lie."""

from collections.abc import Iterator, Sequence

import numpy as np

from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Floats
from nodulekit.pages import Content, Html, data_uri, tag
from nodulekit.pipeline import Nodule
from nodulekit.screening.patient import Exam, Finding
from nodulekit.screening.sentences import axes
from nodulekit.segmentation import pictures
from nodulekit.segmentation.measurements import calipers_mm

PIXELS, EDGE = 240, 13
LEAST_WIDTH_MM, SCALE_MM = 44.0, 10
OVERVIEW_WIDTH, RING, LONGEST_LABEL = 360, 8, 12
CALIPER, PLACE = "#00e5ff", "#ffd60a"
WINDOWS = {"lung": pictures.LUNG_WINDOW_HU, "soft tissue": pictures.SOFT_TISSUE_WINDOW_HU}
_LETTERS = ("RL", "AP", "IS")


def shared_width_mm(findings: Sequence[Finding]) -> float:
    """A nodule is shown at one scale on every scan, so that the eye can compare its sizes."""
    outlines = [each.nodule.outline.tight() for each in findings if each.nodule]
    return max([LEAST_WIDTH_MM, *(1.6 * (o.size * o.spacing_mm).max() for o in outlines)])


class FindingViews:
    """Sections through a nodule, or through the place where it would be."""

    def __init__(self, exam: Exam, finding: Finding, width_mm: float) -> None:
        self._nodule = nodule = finding.nodule
        if nodule:
            self._calipers_mm = calipers_mm(nodule.outline)
            outline, axial_mm = nodule.outline, self._calipers_mm[0, :, 2].mean()
        else:
            assert finding.expected_mm is not None
            outline = Outline.axial(np.ones((1, 1, 1), bool), 1, finding.expected_mm)
            axial_mm = None
        self._views = pictures.NoduleViews(exam.scan, outline, width_mm, axial_mm)

    def picture(self, plane: str, window: str = "lung") -> Html:
        """The axial lung view has no outline, which would hide the nodule's margin."""
        is_outlined = self._nodule is not None and (plane, window) != ("axial", "lung")
        pixels = self._views.draw(plane, PIXELS, int(is_outlined), WINDOWS[window], smooth=True)
        marks: Content = None
        if self._nodule is None:
            marks = _ring(PIXELS / 2, PIXELS / 2, PIXELS / 6, is_empty=True)
        elif plane == "axial":
            marks = self._calipers(self._nodule)
        label = f"{plane} view, {window} window"
        return _svg(pixels, PIXELS, PIXELS, label, marks, self._directions(plane), self._scale())

    def _calipers(self, nodule: Nodule) -> Iterator[Html]:
        ends = PIXELS * self._views.share_of(self._calipers_mm, "axial")
        for (x1, y1), (x2, y2) in ends.round(1):
            yield tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke="#003", stroke_width=1.6)
            yield tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=CALIPER, stroke_width=0.9)
        yield _text(PIXELS - 6, PIXELS - EDGE, axes(nodule.measurements), "text-anchor: end")

    def _directions(self, plane: str) -> list[Html]:
        left, top = (
            next(_LETTERS[axis][::sign][0] for axis, sign in enumerate(direction) if sign)
            for direction in pictures.PLANES[plane]
        )
        return [_text(EDGE, PIXELS / 2, left), _text(PIXELS / 2, EDGE, top)]

    def _scale(self) -> list[Html]:
        width = round(SCALE_MM * PIXELS / self._views.width_mm, 1)
        return [
            tag("rect", x=6, y=PIXELS - 10, width=width, height=4, fill="#fff", stroke="#000"),
            _text(6, PIXELS - 22, f"{SCALE_MM} mm", "text-anchor: start"),
        ]


def overview(exam: Exam, places_mm: Sequence[tuple[str, Floats, bool]]) -> Html:
    """The lungs from the front. Each place has a label, and says whether it is empty."""
    front = exam.chest.overview()
    rows, columns = front.picture.shape
    zoom = OVERVIEW_WIDTH / columns
    height = round(rows * zoom, 1)
    rings = [zoom * (np.array(front.pixel_of(place_mm)) + 0.5) for _, place_mm, _ in places_mm]
    taken, marks = list(rings), []
    for (label, _, is_empty), ring in zip(places_mm, rings, strict=True):
        spot = _free_spot(ring, taken, height)
        taken.append(spot)
        label = label if len(label) <= LONGEST_LABEL else f"…{label[1 - LONGEST_LABEL :]}"
        (x1, y1), (x2, y2) = (ring + share * (spot - ring) for share in (0.28, 0.62))
        marks.append(tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=PLACE, stroke_width=1.5))
        marks += [
            _ring(ring[0], ring[1], RING, is_empty),
            _text(spot[0], spot[1], label, f"fill: {PLACE}"),
        ]
    sides = [_text(EDGE, EDGE, "R"), _text(OVERVIEW_WIDTH - EDGE, EDGE, "L")]
    pixels = (front.picture * (pictures.GREYS - 1)).astype(np.uint8)
    return _svg(pixels, OVERVIEW_WIDTH, height, "the lungs from the front", sides, marks)


def _free_spot(ring: Floats, taken: Sequence[Floats], height: float) -> Floats:
    """Of eight places round a ring, the one that is farthest from other rings and labels."""
    turns = np.arange(8) * np.pi / 4
    spots = ring + 3.6 * RING * np.c_[np.cos(turns), np.sin(turns)]
    spots = np.clip(spots, (2 * EDGE, EDGE), (OVERVIEW_WIDTH - 2 * EDGE, height - EDGE))
    gaps = np.linalg.norm(spots[:, None] - np.array(taken), axis=2).min(axis=1)
    return np.asarray(spots[gaps.round().argmax()])


def _svg(pixels: pictures.Pixels, width: float, height: float, label: str, *over: Content) -> Html:
    source = data_uri("image/png", pictures.as_png(pixels))
    image = tag("image", href=source, width=width, height=height)
    box = f"0 0 {width} {height}"
    return tag("svg", image, *over, viewBox=box, font_size=15, role="img", aria_label=label)


def _ring(x: float, y: float, radius: float, is_empty: bool) -> Html:
    look = {"fill": "none", "stroke": PLACE, "stroke_dasharray": "4 3" if is_empty else "none"}
    return tag("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=radius, stroke_width=2, **look)


def _text(x: float, y: float, text: str, style: str = "") -> Html:
    return tag("text", text, x=f"{x:.0f}", y=f"{y + 5:.0f}", style=style)
