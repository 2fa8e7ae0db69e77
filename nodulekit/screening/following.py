"""Tying a patient's nodules together over time, and looking for each one on every scan."""

import itertools
import re
from collections.abc import Iterator, Set
from dataclasses import replace

from nodulekit.errors import InputError
from nodulekit.features.engine import FeatureEngine
from nodulekit.imaging.outline import Outline
from nodulekit.pipeline import ExtractionSettings, analyze
from nodulekit.screening.matching import find_again, pair_up
from nodulekit.screening.patient import Exam, Finding, Patient, Presence
from nodulekit.screening.registration import DifferentChestsError, Registration
from nodulekit.screening.ties import registered
from nodulekit.segmentation.regions import center_and_radius_mm

OUR_IDS = re.compile(r"N\d+")
TAKEN = "its place holds another of this patient's nodules"


class Following:
    """`run` changes the patient's findings. Ids that people gave are never changed or joined.

    `made_up` are ids that the findings have, but that no person gave.
    `failures` then has the pairs of scans that could not be aligned, with the cause.
    """

    def __init__(
        self,
        patient: Patient,
        settings: ExtractionSettings,
        engine: FeatureEngine | None = None,
        made_up: Set[str] = frozenset(),
    ) -> None:
        self.patient, self._settings, self._engine = patient, settings, engine
        self.failures: dict[tuple[Exam, Exam], DifferentChestsError] = {}
        self._given = set(patient.nodule_ids) - made_up

    def run(self, exams: list[Exam] | None = None) -> Patient:
        """Over all of the patient's exams, or only over these, which are in order of date."""
        exams = self.patient.exams if exams is None else exams
        name_nodules(self.patient)
        for place, exam in enumerate(exams):
            earlier = exams[:place][::-1]
            for source in earlier:
                self._join_marked(source, exam)
            self._look_for_missing(earlier, exam)
        # Backwards, a nodule is followed only as far as the first scan that lacks it.
        for later, exam in itertools.pairwise(exams[::-1]):
            self._look_for_missing([later], exam)
        self._close_gaps_in_numbers()
        return self.patient

    def _unseen(self, source: Exam, exam: Exam) -> dict[str, Outline]:
        """Without doubtful matches, since a vessel would be followed from them."""
        return {
            each.nodule_id: each.nodule.outline
            for each in source.findings
            if each.nodule and not each.is_doubtful_match and exam.finding(each.nodule_id) is None
        }

    def _join_marked(self, source: Exam, exam: Exam) -> None:
        before, now = self._unseen(source, exam), self._unseen(exam, source)
        if not (before and now and (registration := self.registration(source, exam))):
            return
        for first, second in pair_up(registration, [*before.values()], [*now.values()]):
            kept, dropped = list(before)[first], list(now)[second]
            if dropped in self._given:
                kept, dropped = dropped, kept
            are_two = any(e.finding(kept) and e.finding(dropped) for e in self.patient.exams)
            if dropped not in self._given and not are_two:
                self._rename({dropped: kept})

    def _look_for_missing(self, sources: list[Exam], exam: Exam) -> None:
        """The first of the `sources` that shows a nodule, and fits this scan, is looked from."""
        unaligned = {}
        for source in sources:
            for nodule_id, outline in self._unseen(source, exam).items():
                if registration := self.registration(source, exam):
                    found = self._look(registration, outline, exam)
                    sought_mm = center_and_radius_mm(outline)[0]
                    exam.findings.append(replace(found, nodule_id=nodule_id, sought_mm=sought_mm))
                else:
                    unaligned[nodule_id] = str(self.failures[source, exam])
        for nodule_id, cause in unaligned.items():
            if exam.finding(nodule_id) is None:
                exam.findings.append(Finding(None, nodule_id, "", Presence.UNKNOWN, note=cause))

    def _look(self, registration: Registration, outline: Outline, exam: Exam) -> Finding:
        match = find_again(registration, outline, self._settings.segmenter)
        unknown = Finding(None, presence=Presence.UNKNOWN, expected_mm=match.expected_mm)
        if match.mark is None:
            presence = Presence.UNKNOWN if match.is_outside else Presence.ABSENT
            return replace(unknown, presence=presence, note=match.note)
        try:
            nodule = analyze(exam.scan, match.mark, self._settings, self._engine)
        except InputError as error:
            return replace(unknown, note=str(error))
        if any(
            each.nodule and each.nodule.outline.dice(nodule.outline) > 0.3 for each in exam.findings
        ):
            return replace(unknown, note=TAKEN)
        return Finding(nodule, presence=Presence.MATCHED, mark=match.mark, note=match.note)

    def registration(self, source: Exam, target: Exam) -> Registration | None:
        try:
            return registered(source, target)
        except DifferentChestsError as error:
            self.failures |= {(source, target): error, (target, source): error}
            return None

    def _close_gaps_in_numbers(self) -> None:
        made_up = [each for each in self.patient.nodule_ids if each not in self._given]
        self._rename(dict(zip(made_up, _free_ids(self._given), strict=False)))

    def _rename(self, new_ids: dict[str, str]) -> None:
        for exam in self.patient.exams:
            for finding in exam.findings:
                finding.nodule_id = new_ids.get(finding.nodule_id, finding.nodule_id)


def name_nodules(patient: Patient) -> None:
    """Give each finding without a `nodule_id` one of its own, and refuse one that is used twice."""
    free = _free_ids(set(patient.nodule_ids))
    for exam in patient.exams:
        for finding in exam.findings:
            finding.nodule_id = finding.nodule_id or next(free)
            if exam.finding(finding.nodule_id) is not finding:
                raise InputError(
                    f"two nodules on one scan have the nodule_id {finding.nodule_id}; give each "
                    "its own, and use one id only for the same nodule on different scans"
                )


def _free_ids(taken: set[str]) -> Iterator[str]:
    return (each for number in itertools.count(1) if (each := f"N{number}") not in taken)
