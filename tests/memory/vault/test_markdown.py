import unicodedata
from datetime import date, datetime, time
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hestia.core.ports.notes import NoteFile, Survey
from hestia.lib.markdown import headings, links_and_tags
from hestia.lib.moment import format_moment, parse_day
from hestia.lib.properties import read_properties, simple_values, yaml_values
from hestia.memory.vault.links import Resolver

LINKS = [
    "[[@]]",
    "![[@]]",
    "[[@|shown]]",
    "[[@#Head#Sub]]",
    "[[@#^block|x]]",
    "| a | [[@\\|x]] |",
    "[[ @ ]]",
    "[x](<@>)",
    "[x](~)",
    '![x](~#part "title")',
    "[a [b] c](~)",
    "> [!note] [[@]]",
    "- a\n\n    [[@]]",
    "%% [[@]] %%",
    "$5 and [[@]] for $6",
    "- a ` b\n- [[@]] `",
    "\\\\[[@]]",
    "[^1]: [[@]]",
    "# [[@]]",
    "> ```\n> open\n\n[[@]]",
    "text\n    [[@]]",
    "```x``` [[@]]",
    "[[[@]]]",
]
NOT_LINKS = [
    "`[[@]]`",
    "`` ` [[@]] ``",
    "```\n[[@]]\n```",
    "~~~md\n\n[[@]]\n~~~",
    "````\n```\n[[@]]\n```\n````",
    "> ```\n> [[@]]\n> ```",
    "1. a\n\t```\n\t[[@]]\n\t```",
    "text\n\n    [[@]]",
    "\\[\\[@\\]\\]",
    "\\[[@]]",
    "$[[@]]$",
    "$$\n[[@]]\n\n$$",
    "<!-- [[@]] -->",
    "<!--\n\n[[@]]\n-->",
    "[x](https://example.org/~)",
    "[[#@]]",
    "[x](#~)",
    "x](~)",
    "`a\n[[@]]`",
    "[x](mailto:~)",
]
names = st.from_regex(r"[a-zé日][a-zé日0-9 .,'&/-]{0,10}[a-z]", fullmatch=True)


def parse(note):
    return links_and_tags(note, read_properties(note))


def fill(form, name):
    return form.replace("@", name).replace("~~~", "\0").replace("~", quote(name)).replace("\0", "~~~")


@pytest.mark.parametrize("form", LINKS + NOT_LINKS)
def test_what_is_a_link(form):
    assert parse(fill(form, "A note"))[0] == (["A note"] if form in LINKS else [])


@given(st.lists(st.tuples(st.sampled_from(LINKS + NOT_LINKS), names), max_size=8))
def test_a_note_has_the_links_of_its_parts(parts):
    note = "\n\n".join(fill(form, name) for form, name in parts)
    assert parse(note)[0] == list(dict.fromkeys(name for form, name in parts if form in LINKS))


@given(
    st.lists(st.sampled_from([*"[]()<>`$#|\\\n -:\"'a!%\t", "---\n", "[[", "]]", "```", "<!--"])).map("".join)
)
def test_any_text_can_be_read(note):
    links, tags = parse(note)
    assert all(links + tags)
    assert all(note.split("\n")[mark.line].lstrip().startswith("#") for mark in headings(note))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a:", "a: ", "B c: ", "- ", "  - ", "-", ""]),
            st.lists(
                st.sampled_from([*"x1 :#\"'[],-é", "null", "[]", "[a", ", b]", "[x, null ,a - 1./]"]),
                max_size=4,
            ).map("".join),
        ).map("".join),
        max_size=4,
    ).map("\n".join)
)
def test_the_quick_reading_of_properties_agrees_with_yaml(text):
    if (quick := simple_values(text)) is not None:
        assert quick == yaml_values(text)


def test_properties_hold_links_aliases_and_tags():
    note = '---\nAliases: [007, no]\nup: "[[A|x]]"\nnot: [[B]]\nall:\n  - "[c](C.md)"\n'
    note += "tags: a, b/c\nmade: {{date}}\n---\n"
    assert parse(note + "#d/e #1984 x#no `#no` #日本 [x](#no) #f.") == (
        ["A", "C.md"],
        ["a", "b/c", "d/e", "日本", "f"],
    )
    assert read_properties(note).aliases == ["007", "no"]


def test_properties_that_multiply_are_refused():
    assert read_properties("---\na: &a [*a, *a]\n---\n").problem


@pytest.mark.parametrize(
    ("link", "source", "target"),
    [
        ("top", "a/s.md", "Top.md"),
        ("Twin", "long/s.md", "long/Twin.md"),
        ("Twin", "s.md", "a/Twin.md"),
        ("long/twin.md", "s.md", "long/Twin.md"),
        ("./Top", "a/s.md", "a/Top.md"),
        ("../long/Twin", "a/s.md", "long/Twin.md"),
        ("/Twin", "a/s.md", None),
        ("ong/Twin", "s.md", None),
        ("Café", "s.md", unicodedata.normalize("NFD", "Café.md")),
        ("v1.2", "s.md", "v1.2.md"),
        ("p.png", "s.md", "a/p.png"),
        ("p", "s.md", None),
    ],
)
def test_where_a_link_leads(link, source, target):
    paths = ["Top.md", "a/Top.md", "a/Twin.md", "long/Twin.md", "Cafe\u0301.md", "v1.2.md", "a/p.png"]
    assert Resolver(Survey([NoteFile(path, 0) for path in paths], {})).resolve(link, source) == target


FORMS = {
    "YYYY/MMMM/YYYY-MMM-DD": "2027/January/2027-Jan-01",
    "dddd, MMMM Do YYYY": "Friday, January 1st 2027",
    "[Day] D.M.YY": "Day 1.1.27",
    "GGGG-[W]WW-E": "2026-W53-5",
    "gggg/ww/ddd": "2027/01/Fri",
    "YYYY-DDDD": "2027-001",
    "YYYYMMDD": "20270101",
    "LL": "January 1, 2027",
}


@given(st.dates(date(2000, 1, 1), date(2099, 12, 31)), st.sampled_from(list(FORMS)))
def test_a_daily_notes_name_gives_its_day_back(day, form):
    assert format_moment(datetime.combine(date(2027, 1, 1), time()), form) == FORMS[form]
    assert parse_day(format_moment(datetime.combine(day, time()), form), form) == day
