"""A fitted harmonizer: one JSON file that corrects any new case. Needs numpy and SciPy."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from nodulekit.errors import InputError
from nodulekit.features.names import is_feature_name
from nodulekit.features.table import FeatureTable, Texts
from nodulekit.harmonization.chain import GROUP, Chain, stored_names
from nodulekit.harmonization.covariates import covariate_cells
from nodulekit.harmonization.groups import EVERYONE
from nodulekit.harmonization.missing import feature_rows
from nodulekit.harmonization.protocols import UNKNOWN, Mask, map_cells, protocol_name, protocols_of
from nodulekit.harmonization.robust.correction import Correction, Scans
from nodulekit.harmonization.settings import HarmonizationSettings
from nodulekit.imaging.volume import Floats
from nodulekit.storage import as_document, parse_document, read_document, write_json
from nodulekit.threads import one_blas_thread

KIND, FORMAT_VERSION = "harmonizer", 2
# A column, and not a file beside the table, so that it follows the rows wherever they are copied.
MARK_COLUMN = "harmonized_with"
DIGEST_STEPS = 4096


@dataclass(frozen=True, eq=False)
class Harmonized:
    """The same rows as were given. A refused one's image features are NaN.

    `refused` says why, by case id. `remarks` are on cases with an unseen or rare protocol.
    """

    table: FeatureTable
    refused: dict[str, str]
    remarks: dict[str, str] = field(default_factory=dict)

    def blanked(self, scores: Floats) -> Floats:
        """A refused row has no score, even from a model that bears missing values."""
        return np.where(np.isin(self.table.case_ids, list(self.refused)), np.nan, scores)


@dataclass(frozen=True, eq=False)
class Harmonizer:
    """The robust method has a `correction`. ComBat has `chains`: one for each group in separate
    mode, and one for everyone otherwise.

    Every new case is in `new_case_group`; if that is None, it brings its own in the group column.
    `fitted_groups` maps the digest of a training row to its group: see `remembering`.
    """

    settings: HarmonizationSettings
    names: tuple[str, ...]
    chains: dict[str, Chain]
    new_case_group: str | None
    reads_slices: bool = False
    extraction: dict[str, Any] | None = None
    fitted_groups: dict[str, str] = field(default_factory=dict)
    correction: Correction | None = None

    @property
    def batch(self) -> tuple[str, ...]:
        return self.settings.batch

    @property
    def needed_columns(self) -> tuple[str, ...]:
        """All that a new case must bring apart from its features."""
        own_group = () if self.new_case_group else (str(self.settings.group),)
        return (*self.batch, *self.settings.covariates, *own_group)

    def known_protocols(self, column: str) -> set[str]:
        if self.correction and column in self.batch:
            return set(self.correction.columns[column].protocols)
        return {name for chain in self.chains.values() for name in chain.protocols.get(column, ())}

    @one_blas_thread()
    def with_sites_of(self, table: FeatureTable) -> Self:
        """One that has also mapped this table's new sites, from their own unlabelled rows."""
        if self.correction is None:
            return self
        scans, _, _ = self._scans(table, self.correction)
        correction = self.correction.with_sites_of(scans, self.names)
        return self if correction is self.correction else replace(self, correction=correction)

    @one_blas_thread()
    def apply(self, table: FeatureTable, groups: Texts | None = None) -> Harmonized:
        """Harmonize new cases, each on its own unless it is of a new site. No label is read.

        Of PyRadiomics' features and ours, the result holds this harmonizer's only. Others, such as
        age, pass through. `groups` is for training rows.
        """
        if is_harmonized(table):
            raise InputError(f"{table.source} is harmonized already; give the raw features")
        remarks: dict[str, str] = {}
        if self.correction:
            result, reasons, remarks = self._corrected(table, self.correction)
        else:
            result, reasons = self._chained(table, groups)
        mark = f"{self.settings.method_name} over {' + '.join(self.batch)}"
        columns = {**table.columns, MARK_COLUMN: np.full(len(table), mark)}
        table = replace(table, columns=columns, harmonized_with=self.settings.to_dict())
        if self.reads_slices and table.slices:
            table = replace(table, slices=replace(table.slices, names=self.names, values=result))
        else:
            others = [n for n in table.names if not is_feature_name(n) and n not in self.names]
            result = np.hstack([result, table.matrix(others)]) if others else result
            table = replace(table, names=(*self.names, *others), values=result, slices=None)
        refused = {str(table.case_ids[row]): reasons[row] for row in sorted(reasons)}
        return Harmonized(table, refused, remarks)

    def remembering(self, table: FeatureTable, groups: Texts) -> Self:
        """A harmonizer that gives these training rows their fitted values when it meets them again.

        Their groups follow from their diagnoses, which `apply` never reads, so it knows them by a
        digest of their ids and raw values. Models carry no such digests.
        """
        if self.new_case_group is None or self.correction:
            return self
        digests = _digests(table, self.names)
        usual = ("", self.new_case_group)
        pairs = sorted(zip(digests, groups.tolist(), strict=True))
        return replace(self, fitted_groups={key: name for key, name in pairs if name not in usual})

    def _corrected(
        self, table: FeatureTable, correction: Correction
    ) -> tuple[Floats, dict[int, str], dict[str, str]]:
        scans, accepted, reasons = self._scans(table, correction)
        correction = correction.with_sites_of(scans, self.names)
        _, owner = feature_rows(table, (), self.reads_slices)
        result = np.full((len(owner), len(self.names)), np.nan)
        result[accepted[owner]] = correction.apply(scans)
        remarks = zip(
            table.case_ids[accepted].tolist(), correction.remarks(scans).tolist(), strict=True
        )
        return result, reasons, {case: remark for case, remark in remarks if remark}

    def _scans(
        self, table: FeatureTable, correction: Correction
    ) -> tuple[Scans, Mask, dict[int, str]]:
        """The accepted cases, which they are, and why the others are refused."""
        texts, lacking = self._texts(table), ("", *[UNKNOWN] * (not self.settings.accept_unknown))
        faults = [
            (np.isin(texts[column], lacking), column, batch.protocols)
            for column, batch in correction.columns.items()
        ] + [
            (~each.usable(texts[each.column]), each.column, each.levels)
            for each in correction.baseline.covariates
        ]
        reasons = self._reasons(texts, faults)
        accepted = ~np.isin(np.arange(len(table)), list(reasons))
        table = table.rows(accepted) if reasons else table
        texts = {column: cells[accepted] for column, cells in texts.items()}
        size = correction.baseline.size_column
        return Scans.of(table, self.names, self.reads_slices, texts, size), accepted, reasons

    def _chained(self, table: FeatureTable, groups: Texts | None) -> tuple[Floats, dict[int, str]]:
        texts = self._texts(table)
        texts[GROUP] = self._groups(table, texts) if groups is None else groups
        values, owner = feature_rows(table, self.names, self.reads_slices)
        separate = self.settings.mode == "separate"
        chain_names = texts[GROUP] if separate else np.full(len(table), EVERYONE)
        reasons = self._refusals(texts, chain_names)
        accepted = ~np.isin(np.arange(len(table)), list(reasons))
        result = np.full(values.shape, np.nan)
        for name, chain in self.chains.items():
            rows = np.flatnonzero((accepted & (chain_names == name))[owner])
            own_texts = {column: each[owner[rows]] for column, each in texts.items()}
            result[rows] = chain.apply(values[rows], own_texts)
        return result, reasons

    def _texts(self, table: FeatureTable) -> dict[str, Texts]:
        """An absent column is left empty, so that each case is asked for its value."""
        absent = np.full(len(table), "")
        texts = dict.fromkeys(self.needed_columns, absent)
        present = set(map(str.casefold, (*table.columns, *table.names)))
        for column in [each for each in texts if each.casefold() in present]:
            if column in self.batch:
                texts[column] = self._as_fitted(column, protocols_of(table, column, self.settings))
            else:
                texts[column] = covariate_cells(table, column)
        return texts

    def _as_fitted(self, column: str, protocols: Texts) -> Texts:
        """An earlier release kept spellings, such as "keine", that are now read as "no"."""
        known = {name for chain in self.chains.values() for name in chain.protocols[column]}
        if column != "contrast" or known <= {"yes", "no"}:
            return protocols
        spellings = [protocol_name(column, name) for name in known]
        former = {
            now: name
            for now, name in zip(spellings, known, strict=True)
            if spellings.count(now) == 1
        }
        return map_cells(protocols, lambda name: former.get(name, name))

    def _groups(self, table: FeatureTable, texts: Mapping[str, Texts]) -> Texts:
        if self.new_case_group is None:
            return texts[str(self.settings.group)]
        if not self.fitted_groups:
            return np.full(len(table), self.new_case_group)
        digests = _digests(table, self.names)
        groups = [self.fitted_groups.get(key, self.new_case_group) for key in digests]
        return np.array(groups, dtype=np.str_)

    def _refusals(self, texts: Mapping[str, Texts], chain_names: Texts) -> dict[int, str]:
        faults = [(~np.isin(chain_names, list(self.chains)), GROUP, tuple(self.chains))]
        for name, chain in self.chains.items():
            own = chain_names == name
            for column, known in chain.protocols.items():
                faults.append((own & ~np.isin(texts[column], known), column, known))
            for each in chain.covariates:
                faults.append((own & ~each.usable(texts[each.column]), each.column, each.levels))
        return self._reasons(texts, faults)

    def _reasons(
        self, texts: Mapping[str, Texts], faults: list[tuple[Mask, str, tuple[str, ...]]]
    ) -> dict[int, str]:
        """A fault is the rows that have it, its column, and the values that would do."""
        causes: dict[int, list[str]] = {}
        for rows, column, known in faults:
            shown = (self.settings.group or "group") if column == GROUP else column
            for row in np.flatnonzero(rows).tolist():
                causes.setdefault(row, []).append(_refusal(shown, str(texts[column][row]), known))
        return {row: "; ".join(each) for row, each in causes.items()}

    def to_dict(self) -> dict[str, Any]:
        content = {
            "settings": self.settings.to_dict(),
            "features": list(self.names),
            "reads_slices": self.reads_slices,
            "extraction": self.extraction,
            "new_case_group": self.new_case_group,
            "fitted_groups": self.fitted_groups,
            "chains": {name: chain.to_dict() for name, chain in self.chains.items()},
            "correction": self.correction and self.correction.to_dict(),
        }
        return as_document(KIND, FORMAT_VERSION, content)

    @classmethod
    def from_dict(cls, stored: dict[str, Any], name: object = "the harmonizer") -> Self:
        return parse_document(stored, KIND, FORMAT_VERSION, cls._parse, name)

    def save(self, path: Path) -> None:
        write_json(Path(path), self.to_dict(), indent=None)

    @classmethod
    def load(cls, path: Path) -> Self:
        return read_document(Path(path), KIND, FORMAT_VERSION, cls._parse)

    @classmethod
    def _parse(cls, stored: dict[str, Any]) -> Self:
        names = stored_names(stored["features"])
        correction = stored["correction"] if stored["format_version"] > 1 else None
        harmonizer = cls(
            HarmonizationSettings.from_dict(stored["settings"]),
            names,
            {name: Chain.from_dict(each, len(names)) for name, each in stored["chains"].items()},
            stored["new_case_group"],
            stored["reads_slices"],
            stored["extraction"],
            stored["fitted_groups"],
            None if correction is None else Correction.from_dict(correction, names),
        )
        if not (
            isinstance(harmonizer.reads_slices, bool)
            and isinstance(stored["extraction"], dict | None)
        ):
            raise ValueError("its description of the features is not readable")
        if harmonizer.correction:
            harmonizer._check_correction(harmonizer.correction)
        else:
            harmonizer._check_chains()
        return harmonizer

    def _check_correction(self, correction: Correction) -> None:
        columns = (*correction.columns, *(each.column for each in correction.baseline.covariates))
        if columns != self.needed_columns or not self.settings.is_robust:
            raise ValueError("its columns do not match its settings")

    def _check_chains(self) -> None:
        settings = self.settings
        covariates = (*([GROUP] if settings.mode == "covariate" else []), *settings.covariates)
        for chain in self.chains.values():
            columns = tuple(each.column for each in chain.covariates)
            if set(chain.protocols) != set(settings.batch) or columns != covariates:
                raise ValueError("its columns do not match its settings")
        groups = set(self.chains)
        if (
            settings.mode is None
            or not groups
            or (settings.mode != "separate" and groups != {EVERYONE})
        ):
            raise ValueError("its groups do not match its mode")
        if settings.mode == "covariate":
            groups = set(self.chains[EVERYONE].covariates[0].levels)
        brings_own = (
            self.new_case_group is None and settings.group and settings.mode != "collective"
        )
        if not (
            {*self.fitted_groups.values()} <= groups
            and (brings_own or self.new_case_group in groups)
        ):
            raise ValueError("it names a group that it has no fit for")


def counted_remarks(remarks: Mapping[str, str]) -> list[str]:
    """A sentence for each remark, with the number of cases that have it."""
    counts = Counter(remarks.values()).most_common()
    return [f"{count} nodule{'s' * (count > 1)}: {remark}." for remark, count in counts]


def is_harmonized(table: FeatureTable) -> bool:
    return bool((table.cells(MARK_COLUMN) != "").any()) or table.harmonized_with is not None


def _refusal(column: str, value: str, known: tuple[str, ...]) -> str:
    wanted = f"the harmonizer knows {', '.join(known)}" if known else "it must be a number"
    if value in ("", UNKNOWN):
        return f"{column} is unknown: fill it in ({wanted})"
    return f"{column} {value} was not in the training data ({wanted})"


def _digests(table: FeatureTable, names: tuple[str, ...]) -> list[str]:
    """Values are rounded, as a spreadsheet saves fewer digits. The id parts rows that are alike."""
    values = table.matrix(names)
    mantissas, exponents = np.frexp(np.where(np.isfinite(values), values + 0.0, np.inf))
    rounded = np.ldexp(np.round(mantissas * DIGEST_STEPS), exponents).astype("<f8")
    return [
        hashlib.sha256(case_id.encode() + row.tobytes()).hexdigest()[:16]
        for case_id, row in zip(table.case_ids.tolist(), rounded, strict=True)
    ]
