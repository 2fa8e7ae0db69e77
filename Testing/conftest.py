import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data() -> Path:
    """The folder of real scans and reference answers, which is not part of the repository."""
    folder = os.environ.get("NODULEKIT_TEST_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    pytest.skip("needs real scans: set NODULEKIT_TEST_DATA (see Docs/contributing.md)")


@pytest.fixture(autouse=True)
def _views_end_with_their_test():
    yield
    if views := sys.modules.get("Testing.scene.views"):
        views.close_views()


def _fail_if_skipped(report):
    """CI has the data and every package, so a skip there would hide a check that did not run."""
    if report.skipped and os.environ.get("NODULEKIT_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


@pytest.fixture
def doubting(monkeypatch):
    """The segmenter takes every mark for other anatomy, unless it is confirmed."""
    from dataclasses import replace

    from nodulekit import pipeline
    from nodulekit.segmentation.faults import Fault
    from nodulekit.segmentation.segment import segment

    def doubt(scan, mark, settings, confirmed=False):
        found = segment(scan, mark, settings, confirmed=True)
        return found if confirmed else replace(found, review=(*found.review, Fault.DOUBTFUL.flag))

    monkeypatch.setattr(pipeline, "segment", doubt)


@pytest.fixture
def undrawn_figures(monkeypatch):
    """Figures are built but not rendered, which takes longer than all the rest of a small run."""
    from nodulekit.reports import figures
    from nodulekit.storage import write_text

    def save(_, *paths):
        for path in paths:
            write_text(path, "not rendered")

    monkeypatch.setattr(figures.Figure, "savefig", lambda *args, **options: None)
    monkeypatch.setattr(figures, "_save", save)
