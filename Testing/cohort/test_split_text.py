"""The quick reader of regular tables gives what the csv module and `float` give."""

import random
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from nodulekit.cohort.tables import split_text
from nodulekit.cohort.tables.csv_files import number_line
from nodulekit.cohort.tables.grids import text_grids
from nodulekit.cohort.tables.split_text import SplitColumn, own_numbers
from nodulekit.cohort.tables.user_tables import table_from_grids
from nodulekit.errors import InputError

ODD_CELLS = [
    *("", " ", "NA", "#NAME?", "-", ".", "5.", ".5", "-.5", "-0", "007", "1e-05", "1-2", "1.2.3"),
    *("--1", "1_0", " 2.5", "2.5 ", "+3", "1,234", "1.234", "2.50", "١٢", "Müller", "9" * 25),
    *('"1,5"', '"2.5"', '"a ""b"""', '"two\nlines"', '""', ' "a"', '5"', '"a"b', "\r", "Total"),
]


def test_every_number_has_the_bits_that_float_gives():
    chance = np.random.default_rng(0)
    numbers = chance.normal(size=40_000) * 10.0 ** chance.integers(-7, 19, 40_000)
    cells = number_line(numbers.tolist()).split(",")
    # The hardest lie near the middle of two floats, and the last ones exactly there.
    for number in numbers[:10_000]:
        middle = (Decimal(number) + Decimal(np.nextafter(number, np.inf))) / 2
        cells += [f"{Decimal(f'{middle:.{digits}e}'):f}" for digits in (16, 17, 18)]
    cells += [f"{2**53 + 1}", f"{2**53 + 3}.0", f"{2**52}.5", f"{2**52 + 1}.50", "-0.0", "0"]
    expected = np.array(list(map(float, cells)))
    lines = "\n".join(",".join(cells[at : at + 100]) for at in range(0, len(cells), 100))
    assert own_numbers(lines).tobytes() == expected.tobytes()


def outcome(work, *arguments):
    try:
        return work(*arguments)
    except InputError as error:
        return str(error)


def everything(table):
    if isinstance(table, str):
        return table
    readers = (table.columns.get, table.text, table.numbers)
    read = [outcome(reader, name) for name in table.columns for reader in readers]
    cells = [each if isinstance(each, str) else list(map(str, each)) for each in read]
    return cells, table.rows, table.short_rows, table.remarks()


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_any_table_reads_as_it_does_through_the_csv_module(separator, mark, monkeypatch):
    monkeypatch.setattr(split_text, "_CHARACTERS_AT_ONCE", 40)
    chance, quick = random.Random(0), 0

    def cell():
        number = str(round(chance.gauss(0, 50), chance.randrange(6))).replace(".", mark)
        return chance.choice(ODD_CELLS) if chance.random() < 0.08 else number

    for _ in range(250):
        rows = [[cell() for _ in range(4)] for _ in range(chance.randrange(7))]
        rows += [chance.choice([[], [""] * 4, [" "], ["1"] * 3, ["1"] * 5, *[["1"] * 4] * 9])]
        chance.shuffle(rows)
        rows = [["Title"]] * chance.randrange(2) + [["case_id", "kvp", "size", "depth"], *rows]
        ending = chance.choice(["\n", "\r\n"])
        text = ending.join(map(separator.join, rows)) + ending * chance.randrange(3)
        grids = text_grids(text, "t")
        table = outcome(table_from_grids, grids, "t")
        slow = outcome(table_from_grids, [replace(each, text="") for each in grids], "t")
        assert everything(table) == everything(slow), text
        quick += not isinstance(table, str) and isinstance(table.columns["size"], SplitColumn)
    assert quick > 120
