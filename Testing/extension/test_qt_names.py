"""Every Qt name in the panels exists in Slicer 5.10 and in 5.12."""

import pytest

from nodulekit.panel.binding import KINDS
from Testing.host.host import CHECKOUT, MODULES
from Testing.host.names import read_listings, releases_lacking_signal
from Testing.host.static_check import wrong_names_in_code, wrong_names_in_form

PANEL = CHECKOUT / "nodulekit" / "panel"


@pytest.fixture
def listings(real_data):
    return read_listings(real_data)


def form_of(module):
    return (CHECKOUT / module / "Resources" / "UI" / f"{module}.ui").read_text(encoding="utf-8")


@pytest.mark.parametrize("module", MODULES)
def test_a_module_uses_only_names_that_both_releases_have(module, listings):
    form = form_of(module)
    files = [*(CHECKOUT / module).rglob("*.py"), *PANEL.glob("*.py")]
    files = [path for path in files if not path.with_suffix(".ui").exists()]
    files += (CHECKOUT / "nodulekit" / "scene").glob("*.py")
    problems = wrong_names_in_form(form, listings) + [
        f"{path.name}, {problem}"
        for path in files
        for problem in wrong_names_in_code(path.read_text(encoding="utf-8"), form, listings)
    ]
    assert not problems


@pytest.mark.parametrize("path", sorted(PANEL.glob("*.ui")), ids=lambda path: path.stem)
def test_so_does_a_part_that_the_panels_share(path, listings):
    form, code = (each.read_text(encoding="utf-8") for each in (path, path.with_suffix(".py")))
    assert not wrong_names_in_form(form, listings) + wrong_names_in_code(code, form, listings)


def test_bound_controls_have_their_signals(listings):
    for class_name, kind in KINDS.items():
        assert all(class_name in listing.classes for listing in listings)
        for signal in kind.signals:
            assert not releases_lacking_signal(listings, class_name, signal)


@pytest.mark.parametrize(
    ("planted", "found"),
    [
        ("self.ui.trainButton.enabeld = True", "QPushButton has no enabeld in 5.10, 5.12"),
        ("self.ui.trainButon.enabled = True", "the form has no trainButon"),
        ("ui.outPath.setNameFilters([])", "ctkPathLineEdit has no setNameFilters"),
        ("self.ui.trainButton.connect('clicked(int)', f)", "has no signal clicked(int)"),
        ("slicer.app.layoutManager().showTable()", "qSlicerLayoutManager has no showTable"),
    ],
)
def test_a_planted_wrong_name_is_found(planted, found, listings):
    (problem,) = wrong_names_in_code(planted, form_of("NoduleTrain"), listings)
    assert found in problem


def test_a_name_that_only_the_newer_release_has_is_found(listings):
    form = (PANEL / "tables_part.ui").read_text(encoding="utf-8")
    (problem,) = wrong_names_in_code("ui.tableSelector.nodeAddedByUserAction", form, listings)
    assert problem.endswith("in 5.10")


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('name="wordWrap"', 'name="wrapWords"'),
        ("Qt::PlainText", "Qt::TextFormat::PlainText"),
        ('class="QComboBox"', 'class="QChoiceBox"'),
    ],
)
def test_a_planted_wrong_name_in_a_form_is_found(right, wrong, listings):
    assert len(wrong_names_in_form(form_of("NoduleTrain").replace(right, wrong, 1), listings)) == 1
