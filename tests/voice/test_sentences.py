import pytest
from hypothesis import given
from hypothesis import strategies as st

from hestia.voice.sentences import LONGEST, Sentences, sentences_of

BITS = [
    "Hi",
    " ",
    ". ",
    "\n",
    "**",
    "`",
    "```",
    "[a](https://b.c/d)",
    "- ",
    "|",
    "# ",
    "1. ",
    "。",
    "🙂",
    "x" * 350,
]
texts = st.lists(st.sampled_from(BITS), max_size=30).map("".join)


def test_a_sentence_is_given_as_soon_as_it_is_finished():
    assert Sentences().feed("Dr. Li has 3.5 hours. And") == ["Dr. Li has 3.5 hours."]


def test_markdown_and_code_are_not_said():
    text = "# Plan\r\n1. **Call** [Li](https://a.b/c) 🙂\n```sh\nrm x. y\n```\n| a | b |\nSee https://www.a.org/x_y."
    assert sentences_of(text) == ["Plan", "Call Li", "a, b.", "See a.org."]


@given(texts, st.integers(1, 9))
def test_sentences_are_plain_and_bounded_however_the_text_is_cut(text, size):
    splitter = Sentences()
    found = [one for at in range(0, len(text), size) for one in splitter.feed(text[at : at + size])]
    assert found + splitter.end() == sentences_of(text)
    assert all(len(one) <= 2 * LONGEST + 1 and not set(one) & set("*`|\n🙂") for one in found)


@given(texts)
def test_nothing_in_a_fence_is_said(code):
    assert sentences_of(f"Before.\n~~~\n{code}\n~~~\nAfter.") == ["Before.", "After."]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("12 * 3 and 2*3*4 is **36**.", ["12 × 3 and 2 × 3 × 4 is 36."]),
        ("It takes 3~5 days and ~€40.", ["It takes 3–5 days and ≈€40."]),
        ("That is `-4`, or `10^6 / 2`, at 5℃.", ["That is -4, or 10^6 / 2, at 5℃."]),
        ("| Day | Low |\n|--|--:|\n| Monday | -3 |", ["Day, Low.", "Monday, -3."]),
        ("| n |\n" * 40, [*["n."] * 9, "The rest of the table is in writing."]),
    ],
)
def test_numbers_signs_and_short_tables_are_kept(written, said):
    assert sentences_of(written) == said
