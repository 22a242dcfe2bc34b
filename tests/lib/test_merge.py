"""Two edits of one text."""

import random

import pytest

from hestia.lib.errors import EditConflict
from hestia.lib.merge import merged


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "expected"),
    [
        ("- eggs", "- eggs\n- milk", "- eggs, a dozen", "- eggs, a dozen\n- milk"),
        ("a\nb\nc\n", "A\nb\nC\n", "a\nB\nc\n", "A\nB\nC\n"),
        ("a\nb\nc\n", "a\nc\n", "a\nc\nd\n", "a\nc\nd\n"),
        ("a\nb\n", "a\nb", "A\nb\n", "A\nb"),
        ("a\n", "", "a\n", ""),
    ],
)
def test_edits_of_different_lines_are_joined(base, mine, theirs, expected):
    assert merged(base, mine, theirs) == merged(base, theirs, mine) == expected


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "with_mine", "both"),
    [
        (
            "t\n-\nDue: 900",
            "t\n-\nDue: 950",
            "T\n-\nDue: 9000",
            "T\n-\nDue: 950",
            "T\n-\nDue: 9000\nDue: 950",
        ),
        ("a\n", "a\nmine\n", "a\ntheirs\n", "a\nmine\n", "a\ntheirs\nmine\n"),
        ("a\n", "b\n", "", "b\n", "b\n"),
    ],
)
def test_edits_of_the_same_lines_clash_and_both_are_kept(base, mine, theirs, with_mine, both):
    with pytest.raises(EditConflict) as clash:
        merged(base, mine, theirs)
    assert (clash.value.theirs, clash.value.mine, clash.value.both) == (theirs, with_mine, both)


def test_no_line_that_either_side_wrote_or_both_kept_is_lost():
    dice = random.Random(7)
    base = [f"line {n}\n" for n in range(8)]

    def edit(side):
        lines = list(base)
        for n in range(dice.randint(1, 3)):
            at = dice.randint(0, len(lines))
            lines[at : at + dice.randint(0, 2)] = [f"{side} {n}\n"] * dice.randint(0, 1)
        return lines

    for _ in range(500):
        mine, theirs = edit("mine"), edit("theirs")
        due = ({*mine, *theirs} - {*base}) | ({*mine} & {*theirs})
        try:
            assert sorted(merged(*map("".join, (base, mine, theirs))).splitlines(True)) == sorted(due)
        except EditConflict as clash:
            assert due <= set(clash.both.splitlines(True))
