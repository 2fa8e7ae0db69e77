from pydicom.sr._concepts_dict import concepts
from pydicom.sr.coding import Code

from nodulekit.features.spellings import choices
from nodulekit.reports.dicom import codes as dicom_codes
from nodulekit.screening.lung_rads import NAMES


def test_each_standard_code_means_what_pydicoms_tables_say():
    meanings = {("UMLS", "C0034375"): ["qualitative evaluations"]}  # From TID 1500 itself.
    for scheme in ("SCT", "DCM", "LN", "UCUM"):
        for by_value in concepts[scheme].values():
            for value, (meaning, _) in by_value.items():
                meanings.setdefault((scheme, value), []).append(meaning.casefold())
    tables = [v.values() if isinstance(v, dict) else [v] for v in vars(dicom_codes).values()]
    ours = [code for table in tables for code in table if isinstance(code, Code)]
    standard = [c for c in ours if c.scheme_designator not in ("RADLEX", dicom_codes.PRIVATE)]
    assert len(standard) > 30
    assert [
        code
        for code in standard
        if code.meaning.casefold() not in meanings.get((code.scheme_designator, code.value), [])
    ] == []
    assert all(len(code.value) <= 16 and len(code.meaning) <= 64 for code in ours)


def test_each_word_of_a_read_has_a_code():
    assert set(dicom_codes.TYPES) == set(choices("nodule_type"))
    assert set(dicom_codes.MARGINS) == set(choices("margin"))
    assert set(dicom_codes.CHANGES) == set(choices("change"))
    assert set(dicom_codes.CATEGORIES) == set(NAMES)
