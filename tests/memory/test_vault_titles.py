"""Titles that people give to notes, and that no file can have."""

import pytest

from hestia.lib.errors import Refused


@pytest.mark.parametrize(
    ("title", "path"),
    [
        ("Meeting: budget", "Meeting - budget.md"),
        ('work/Why "cone 6"?', "work/Why 'cone 6'.md"),
        ("10:30 [draft]", "10-30 (draft).md"),
    ],
)
def test_the_file_gets_a_name_that_fits_and_the_title_still_finds_it(world, title, path):
    assert world.api("vault.new", note=title).path == path
    assert world.do("vault.read", note=title.rpartition("/")[2]).path == path


def test_a_plain_title_gets_no_alias_and_a_path_stays_in_the_vault(world):
    world.api("vault.new", note="Kiln", text="Hot")
    assert world.text("vault/Kiln.md") == "Hot\n"
    for title in ("../Kiln", "???"):
        with pytest.raises(Refused, match="cannot name a note"):
            world.api("vault.new", note=title)
