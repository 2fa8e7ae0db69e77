import numpy as np
import pytest
import torch

from nodulekit.cli.main import main
from nodulekit.cohort.cases import read_cases
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.files.masks import write_outline
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.segmentation.learned import _look
from nodulekit.segmentation.network import INPUT_CHANNELS, NumpyOperations, forward
from nodulekit.segmentation.settings import SegmenterSettings
from nodulekit.segmentation.training import fitting
from nodulekit.segmentation.training.anatomy import whole_chest
from nodulekit.segmentation.training.examples import nodule_example
from nodulekit.segmentation.weights import CLICK_WEIGHTS
from nodulekit.segmentation.window import CELLS
from nodulekit.workflows.train_segmenter import train_segmenter
from Testing.segmentation.trials import Trial, cut_along_z


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(PhantomSettings(diameter_mm=7, scanner="C"))


@pytest.fixture
def cases(tmp_path, phantom):
    write_image(phantom.scan, tmp_path / "scan.nrrd")
    write_outline(phantom.outline, tmp_path / "mask.seg.nrrd", "nodule")
    path = tmp_path / "cases.csv"
    path.write_text("case_id,image,mask\na,scan.nrrd,mask.seg.nrrd\nb,gone.nrrd,mask.seg.nrrd\n")
    return path


def run(cases, out, *more):
    return main(["train-segmenter", str(cases), "--out", str(out), "--steps", "2", *more])


def test_torch_and_numpy_compute_the_same_network():
    torch.manual_seed(0)
    network, inputs = fitting.TorchOperations(), torch.randn(2, *CELLS[::-1], INPUT_CHANNELS)
    with torch.no_grad():
        for name, values in network.norms.state_dict().items():
            if "num_batches" not in name:
                values.uniform_(0.2, 1.5)
        in_numpy = forward(NumpyOperations(network.arrays()), inputs.numpy())
        for ours, theirs in zip(in_numpy, forward(network, inputs), strict=True):
            np.testing.assert_allclose(ours, theirs.numpy(), rtol=1e-4, atol=1e-4)


def test_the_command_learns_from_the_cases_that_load(cases, phantom, tmp_path, capsys):
    assert run(cases, tmp_path / "own.npz", "--steps", "30") == 1
    printed = capsys.readouterr()
    assert "Training outlines: 1." in printed.out
    assert "b: cannot read" in printed.err
    network = SegmenterSettings.with_weights(tmp_path / "own.npz").networks().outliner
    found = _look(phantom.scan, phantom.box, network).probability
    truth = phantom.outline.on_grid_of(found).array
    assert found.array[truth].mean() > 3 * found.array[~truth].mean()


def test_a_seed_gives_the_same_weights_again(cases, tmp_path):
    for name, seed in (("a", "1"), ("b", "1"), ("c", "2")):
        run(cases, tmp_path / f"{name}.npz", "--seed", seed)
    a, b, c = ((tmp_path / f"{name}.npz").read_bytes() for name in "abc")
    assert a == b != c


def test_a_stopped_run_leaves_its_weights_so_far(cases, tmp_path, monkeypatch):
    def stop(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "STEPS_BETWEEN_DRAFTS", 1)
    with pytest.raises(KeyboardInterrupt):
        train_segmenter(read_cases(cases), tmp_path / "own.npz", progress=stop)
    assert SegmenterSettings.with_weights(tmp_path / "own.unfinished.npz").embedded_weights
    run(cases, tmp_path / "own.npz", "--overwrite")
    assert [path.name for path in tmp_path.glob("*.npz")] == ["own.npz"]


def test_bad_requests_are_refused_before_any_training(cases, tmp_path, capsys):
    (tmp_path / "old.npz").write_bytes(b"kept")
    assert run(cases, tmp_path / "old.npz") == 2
    assert (tmp_path / "old.npz").read_bytes() == b"kept"
    assert run(cases, tmp_path / "own.json") == 2
    assert run(cases, tmp_path / "own.npz", "--steps", "0") == 2
    (tmp_path / "mask.seg.nrrd").unlink()
    assert run(cases, tmp_path / "own.npz") == 2
    assert "no case has an outline to learn from" in capsys.readouterr().err


def test_a_crop_that_ends_with_its_nodule_is_continued_without_it(phantom):
    cut = cut_along_z(Trial("", phantom.scan, phantom.box, phantom.outline), 0)
    example = nodule_example(cut.scan, cut.truth, np.random.default_rng(0))
    assert example.mask.sum() == phantom.outline.array.sum()
    assert example.real[0].start >= 7
    beyond = example.hu[: example.real[0].start - 1, example.mask.any(axis=0)]
    assert beyond.mean() < -750


def test_training_goes_on_from_stored_weights_unchanged():
    stored = SegmenterSettings().networks().outliner
    network, inputs = fitting.TorchOperations(), torch.rand(2, *CELLS[::-1], INPUT_CHANNELS)
    network.continue_from(stored.arrays, inputs)
    for name, array in network.arrays().items():
        np.testing.assert_allclose(array, stored.arrays[name], atol=1e-3)


@pytest.fixture(scope="module")
def chest():
    return make_phantom(PhantomSettings(whole_chest=True, scanner="C", diameter_mm=14))


def test_no_place_of_other_anatomy_is_near_a_marked_nodule(chest):
    found = whole_chest(chest.scan, [chest.box], np.random.default_rng(0))
    distances_mm = np.linalg.norm(
        found.anatomy_mm + chest.scan.origin_mm - chest.box.center_mm, axis=1
    )
    assert len(distances_mm) > 1000
    assert 12 < distances_mm.min() < 40


def test_the_spotter_learns_only_where_there_is_a_whole_chest(cases, chest, tmp_path):
    write_image(chest.scan.crop((0, 0, 0), (*chest.scan.size[:2], 30)), tmp_path / "chest.nrrd")
    start = ("--start", str(CLICK_WEIGHTS))
    run(cases, tmp_path / "crops.npz", *start)
    run(cases, tmp_path / "chest.npz", *start, "--normal-scans", str(tmp_path / "chest.nrrd"))
    shipped, kept, taught = (
        SegmenterSettings.with_weights(path).networks().spotter.arrays["fine_in.kernel"]
        for path in (CLICK_WEIGHTS, tmp_path / "crops.npz", tmp_path / "chest.npz")
    )
    assert np.array_equal(kept, shipped)
    assert 0 < np.abs(taught - shipped).mean() < 0.5 * np.abs(shipped).mean()
