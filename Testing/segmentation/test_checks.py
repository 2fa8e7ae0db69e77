import csv

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import nodulekit
from nodulekit.cohort.case_batches import load_cases
from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.store.study import Study
from nodulekit.errors import InputError
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.files.masks import write_outline
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.volume import Volume
from nodulekit.models.model import Model
from nodulekit.models.training_range import TrainingRange, model_inputs
from nodulekit.parallel.tasks import Workers
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import KINDS, PhantomSettings
from nodulekit.pipeline import analyze, assess
from nodulekit.segmentation.faults import Fault
from nodulekit.segmentation.given import IN_PIECES, NO_GEOMETRY, SPUR, STRAYS, checked
from nodulekit.segmentation.measurements import measure
from nodulekit.segmentation.scan_checks import scan_faults
from nodulekit.segmentation.segment import TWO_NODULES
from nodulekit.workflows.extract import extract
from nodulekit.workflows.predict import predict
from Testing.imaging.shapes import assert_same, stored_as
from Testing.segmentation import spoilt


def ball(diameter_mm=8, hu=30, spacing_mm=(0.7, 0.7, 1.25), noise_hu=20, at_mm=0):
    """A ball in lung, 30 mm from the faces, with a wall from x = 45 mm on."""
    z, y, x = np.meshgrid(
        *(np.arange(0, mm, step) for mm, step in zip((60,) * 3, spacing_mm[::-1], strict=True)),
        indexing="ij",
    )
    inside = np.sqrt((x - 20 - at_mm) ** 2 + (y - 30) ** 2 + (z - 30) ** 2) <= diameter_mm / 2
    values = np.where(inside, hu, np.where(x > 45, 40, -850))
    values = values + np.random.default_rng(0).normal(0, noise_hu, values.shape)
    scan = Volume.axial(np.rint(values).astype(np.int16), spacing_mm, (-90, 20, -300))
    return scan, Outline(inside, scan.ijk_to_lps).tight()


def flags(scan, outline):
    found, faults = checked(scan, outline)
    return (*found.review, *faults, *scan_faults(scan, found.outline))


@pytest.mark.parametrize(
    ("gap_mm", "size_mm"),
    [
        (1, (0, 0)),
        (3, (0, 0)),
        (15, (0, 0)),
        (25, (0, 0)),
        (2, (12, 2)),
        (0, (14, 2)),
        (6, (9, 40)),
    ],
)
def test_a_stray_mark_is_left_out_and_reported(gap_mm, size_mm):
    scan, outline = ball(7)
    marked = spoilt.with_mark(scan, outline, gap_mm, size_mm)
    for order, flips in (((0, 1, 2), ()), ((2, 0, 1), (0, 2))):
        stored = stored_as(scan, order, flips)
        found, faults = checked(stored, marked)
        assert (found.review, faults) == ((STRAYS,), ())
        long_axis_mm = measure(stored, found.outline).long_axis_mm
        assert long_axis_mm == pytest.approx(
            measure(scan, outline).long_axis_mm, abs=0.75 * (not gap_mm)
        )


def test_a_stroke_along_a_vessel_is_reported():
    scan, outline = ball()
    marked = spoilt.with_mark(scan, outline, 0, (12, 2))
    scan.array[marked.array] = 30
    assert flags(scan, marked) == (SPUR,)


def test_a_stroke_that_crosses_lung_is_left_out_though_it_ends_in_tissue():
    scan, outline = ball()
    marked = spoilt.with_mark(scan, outline, 0, (12, 2))
    far = ~ndimage.maximum_filter(spoilt.whole(outline, scan), 15)
    scan.array[ndimage.maximum_filter(marked.array, 3) & far] = 30
    clean, found = analyze(scan, outline), analyze(scan, marked)
    assert found.review == (STRAYS,)
    assert found.measurements.long_axis_mm == pytest.approx(clean.measurements.long_axis_mm, abs=1)


def test_the_faint_cap_of_a_nodule_is_cut():
    hu, across = np.full((6, 30, 30), -850), np.hypot(*(np.indices((30, 30)) - 15))
    hu[0, across < 3.2], hu[1, across < 2.6] = -250, -100
    scan = Volume.axial(hu.astype(np.int16))
    assert scan_faults(scan, Outline(hu > -850, scan.ijk_to_lps)) == (Fault.CUT,)


def test_random_specks_never_change_a_correction():
    scan, outline = ball()
    clean, random = analyze(scan, outline), np.random.default_rng(3)
    for share in (1e-4, 1e-2):
        mask = spoilt.whole(outline, scan)
        specks = (random.random(mask.shape) < share) & ~ndimage.maximum_filter(mask, 3)
        found = analyze(scan, Outline(mask | specks, scan.ijk_to_lps), corrected=True)
        assert found.measurements == clean.measurements
        assert found.features.values == clean.features.values
        assert found.review == (STRAYS,)


@pytest.mark.parametrize("at_mm", [12, 19])
def test_of_two_nodules_the_larger_is_measured_and_gets_no_prediction(at_mm):
    (scan, large), (other, small) = ball(10), ball(5, at_mm=at_mm)
    scan = Volume(np.maximum(scan.array, other.array), scan.ijk_to_lps)
    both = Outline(spoilt.whole(large, scan) | spoilt.whole(small, scan), scan.ijk_to_lps)
    result = assess(scan, both)
    assert_same(result.nodule.outline, large)
    assert (result.nodule.faults, result.prediction.word) == ((Fault.SEVERAL,), "")


def test_a_fragmented_nodule_stays_whole():
    scan, outline = ball(16)
    for gaps in (np.s_[5], np.s_[:, 9:13], np.s_[::2], np.s_[:, :, 8:15]):
        pieces = outline.array.copy()
        pieces[gaps] = False
        found, faults = checked(scan, Outline(pieces, outline.ijk_to_lps))
        assert (found.outline.array.sum(), found.review, faults) == (pieces.sum(), (IN_PIECES,), ())


@pytest.mark.parametrize("voxels", [(6, 0, 0), (0, 25, 0), (0, 0, 4), (46, 0, 0), (35, 0, 0)])
def test_an_outline_beside_its_nodule_on_lung_or_in_the_wall_gets_no_score(voxels):
    scan, outline = ball()
    result = assess(scan, spoilt.shifted(scan, outline, voxels))
    assert (result.prediction.score, result.nodule.review) == (None, (Fault.MISPLACED.flag,))
    [confirmed] = Model.load().predict(result.nodule.as_table({"confirmed_nodule": "yes"}))
    assert confirmed.score is not None


@pytest.mark.parametrize("noise_hu", [0, 40])
def test_unusual_nodules_raise_no_flag(noise_hu):
    assert not flags(*ball(hu=-760, noise_hu=noise_hu))
    assert not flags(*ball(hu=700, noise_hu=noise_hu))
    assert not flags(*ball(12, noise_hu=noise_hu, at_mm=22))
    scan, outline = ball(24, noise_hu=noise_hu)
    for diameter_mm, at_mm in ((21.5, 0), (16, 2.5)):
        cavity = spoilt.whole(ball(diameter_mm, at_mm=at_mm)[1], scan)
        hollow = Volume(scan.array - 1030 * cavity, scan.ijk_to_lps)
        assert not flags(hollow, outline)
        assert not flags(hollow, Outline(spoilt.whole(outline, scan) & ~cavity, scan.ijk_to_lps))
    blurred = Volume(ndimage.gaussian_filter(scan.array, 1), scan.ijk_to_lps)
    assert not flags(blurred, outline)
    assert not flags(scan, ball(34)[1])


@pytest.mark.parametrize("kind", KINDS)
def test_phantoms_raise_no_flag(kind):
    for scanner, diameter_mm in zip("ABC", (5, 12, 22), strict=True):
        made = make_phantom(PhantomSettings(kind, diameter_mm, 0.7, scanner=scanner))
        assert not flags(made.scan, made.outline)


@pytest.mark.parametrize("axis", range(3))
def test_a_cut_is_told_from_an_end_on_every_face(axis):
    scan, outline = ball(14)
    assert not scan_faults(*outline.with_scan(scan))
    for share in (0.3, 0.5, 0.7):
        part, rest = spoilt.cut(scan, outline, share, axis)
        assert scan_faults(part, rest) == (Fault.CUT,)
        assert flags(stored_as(part, (0, 1, 2), (axis,)), rest) == (Fault.CUT,)


def test_the_edge_of_the_field_of_view_cuts_too():
    assert flags(*spoilt.padded(*ball(14))) == (Fault.CUT,)
    scan, outline = ball(14, noise_hu=0)
    assert not flags(Volume(np.where(scan.array < 0, -1000, 30), scan.ijk_to_lps), outline)


@pytest.mark.parametrize(
    ("window", "hu", "is_clipped"),
    [
        ((-1350, 150), 600, True),
        ((-1000, 400), 600, True),
        ((-160, 240), 30, True),
        ((-800, 2000), 30, True),
        ((-1000, 0), 30, True),
        ((-1000, 400), 30, False),
        ((-1024, 3071), 3100, False),
    ],
)
def test_a_window_counts_where_it_touches_the_nodule(window, hu, is_clipped):
    scan, outline = ball(hu=hu)
    scan.array[..., -8:] += 900
    assert scan_faults(spoilt.windowed(scan, *window), outline) == (Fault.CLIPPED,) * is_clipped


@pytest.mark.parametrize("spacing_mm", [(5, 0.7, 0.7), (0.7, 5, 0.7)])
def test_thick_slices_in_another_plane_need_a_model_that_saw_them(spacing_mm):
    result = assess(*ball(16, spacing_mm=spacing_mm))
    assert not result.prediction.word
    assert "slices measure 5 mm" in result.prediction.warnings[0]
    thick, classifier = result.nodule.as_table(), Model.load().classifier
    axial = analyze(*ball(16, spacing_mm=(0.7, 0.7, 5))).as_table()
    inputs = model_inputs(classifier, thick)
    for seen, is_declined in ((axial, True), (thick, False)):
        stored = TrainingRange.of(seen, inputs).to_dict()
        objections = TrainingRange.from_dict(stored, inputs.shape[1]).objections(thick, inputs)
        assert bool(list(objections)) is is_declined


def test_a_mask_from_a_bare_array_is_laid_on_the_scan_or_refused():
    scan, outline = ball()
    array = spoilt.whole(outline, scan).astype(np.uint8)
    found = nodulekit.analyze(scan, sitk.GetImageFromArray(array))
    assert_same(found.outline, outline)
    assert found.review == (NO_GEOMETRY,)
    mirrored = nodulekit.analyze(scan, sitk.GetImageFromArray(array[..., ::-1]))
    assert mirrored.faults == (Fault.MISPLACED,)
    with pytest.raises(InputError, match="bare array"):
        nodulekit.analyze(scan, sitk.GetImageFromArray(array.T))


@pytest.mark.parametrize("diameter_mm", [6, 15])
def test_two_touching_nodules_in_one_outline_are_flagged(diameter_mm):
    assert checked(*spoilt.touching(*ball(diameter_mm)))[0].review == (TWO_NODULES,)


def test_a_case_list_a_study_and_its_table_withhold_the_same_predictions(tmp_path):
    (scan, outline), calcified = ball(), ball(hu=600)
    cases = {
        "sound": (scan, outline),
        "stray": (scan, spoilt.with_mark(scan, outline, 12)),
        "several": spoilt.doubled(scan, outline),
        "misplaced": (scan, spoilt.shifted(scan, outline, (0, 20, 0))),
        "cut": spoilt.cut(*ball(6), 0.5),
        "clipped": (spoilt.windowed(calcified[0], -1350, 150), calcified[1]),
        "coronal": ball(16, spacing_mm=(0.7, 5, 0.7)),
    }
    for name, (image, mask) in cases.items():
        write_image(image, tmp_path / f"{name}.nrrd")
        write_outline(mask, tmp_path / f"{name}.seg.nrrd", name)
    lines = ["case_id,image,mask", *(f"{n},{n}.nrrd,{n}.seg.nrrd" for n in cases)]
    (listed := tmp_path / "cases.csv").write_text("\n".join(lines), "utf-8")
    extract(listed, study := tmp_path / "study", workers=Workers(1))
    with (study / "features.csv").open(encoding="utf-8-sig") as file:
        faults = [row["faults"] for row in csv.DictReader(file)]
    assert faults == ["", "", "several", "misplaced", "cut", "clipped", ""]

    def predicted(source):
        found = predict(source, tmp_path / "scores.csv", workers=Workers(1), overwrite=True)
        return [each.case_id for each in found.predictions if each.word]

    for source in (listed, study, study / "features.csv"):
        assert predicted(source) == ["sound", "stray"]
    for name in ("several", "cut", "clipped"):
        Study(study).accept(name)
    assert predicted(study) == ["sound", "stray", "several"]


def test_few_real_outlines_are_flagged_and_none_is_changed(real_data):
    flagged = []
    for _, each in load_cases(read_cases(real_data / "lidc" / "cases_with_masks.csv")):
        found, faults = checked(each.scan, each.region)
        assert (found.outline.array.sum(), faults) == (each.region.array.sum(), ())
        flagged.append(bool(found.review or scan_faults(each.scan, found.outline)))
    assert np.mean(flagged) < 0.03
