"""One conversation is titled, renamed and deleted."""

import pytest

from hestia.lib.errors import DidYouMean, Refused
from tests.scripted import call


@pytest.mark.parametrize(
    ("first", "title"),
    [
        ("@file:received/1-a.csv Sum it", "Sum it"),
        ("@file:received/1-a.csv", "1-a.csv"),
        ("To a@file:b", "To a@file:b"),
    ],
)
def test_an_attached_file_is_no_title_while_there_are_words(world, first, title):
    world.chat().tell(first)
    assert [one.title for one in world.do("sessions.list")] == [title]


def test_one_is_renamed_and_deleted_but_not_unasked_or_while_a_request_waits(world, model):
    model.script("Hello.", call("terminal", command="echo 47", network=True))
    done, waiting = world.chat(), world.chat()
    done.tell("Quokka")
    waiting.tell("Count them")
    assert world.do("sessions.rename", id=done.session.id, title=" Of\nquokkas ").title == "Of quokkas"
    with pytest.raises(DidYouMean, match="Of quokkas"):
        world.do("sessions.delete", id=done.session.id)
    with pytest.raises(Refused, match="still open"):
        world.do("sessions.delete", id=waiting.session.id, yes=True)
    assert world.do("sessions.delete", id=done.session.id, yes=True) == 2
    assert [one.title for one in world.do("sessions.list")] == ["Count them"]
