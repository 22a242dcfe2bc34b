"""Whatever a server refuses, and in whatever words, the conversation goes on and loses no more than it must."""

import json
import random

import pytest

from hestia.chat.turns import MessageExtras
from hestia.core.events import Summarised
from hestia.core.messages import Image
from hestia.lib.errors import ModelError
from hestia.models import retry
from tests.homes import results_of
from tests.scripted import call, delta, fail, finish, raw, think

PHOTO = Image("image/png", b"\x89PNG\r\n\x1a\n")
REFUSALS = [
    fail(400, "输入数据可能包含不当内容"),
    fail(422, "Nein."),
    fail(403, "Flagged"),
    fail(451, ""),
    fail(413, ""),
]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", {})


def refuse(model, when, refusal=REFUSALS[0], otherwise="ok"):
    model.respond = lambda body: refusal if when(json.dumps(body)) else otherwise


def folded(world, chat):
    return any(isinstance(e.body, Summarised) for e in world.wait(world.store.log.events(chat.session.id)))


def goes_on(chat, model):
    """The next message is answered at the first try. Returns what was sent for it."""
    before = len(model.requests)
    assert chat.tell("And now?").text == "ok" and len(model.requests) == before + 1
    return json.dumps(model.requests[-1])


@pytest.mark.parametrize("refusal", [*REFUSALS, finish("content_filter", "")])
def test_a_refused_message_is_left_out_and_stays_stored(world, model, refusal):
    chat = world.chat()
    refuse(model, lambda sent: "taboo" in sent, refusal)
    chat.tell("My kiln is blue.")
    with pytest.raises(ModelError, match="refused this message"):
        chat.tell("Something taboo.")
    assert "My kiln is blue." in goes_on(chat, model) and not folded(world, chat)
    assert "Something taboo." in [event.body.text for event in world.wait(chat.history())]


def test_a_message_is_not_blamed_for_what_travels_with_it(world, model):
    refuse(model, lambda sent: "taboo" in sent)
    chat = world.chat()
    assert (
        world.wait(chat.send("My kiln is blue.", along=MessageExtras(context="Recalled: taboo"))).text == "ok"
    )
    assert "My kiln is blue." in goes_on(chat, model)


def test_a_refusal_inside_the_stream_is_found_at_the_next_message(world, model):
    chat = world.chat()
    refuse(model, lambda sent: "taboo" in sent, raw(delta(content=""), {"error": {"message": "Non."}}))
    with pytest.raises(ModelError):
        chat.tell("Something taboo.")
    assert chat.tell("Something else.").text == "ok"


def test_a_refused_result_is_left_out_and_the_turn_goes_on(world, model):
    for name, text in (("good", "fine"), ("bad", "taboo"), ("worse", "taboo too")):
        (world.work / name).write_text(text)
    model.script([call("read_file", path=name) for name in ("bad", "good", "worse")])
    refuse(model, lambda sent: "taboo" in sent)
    assert (chat := world.chat()).tell("Read them.").text == "ok"
    bad, good, worse = results_of(model.requests[-1])
    assert "refused its result" in bad and "fine" in good and "refused its result" in worse
    assert "the result of read_file" in world.notices[0] and "fine" in goes_on(chat, model)


@pytest.mark.parametrize("seed", range(4))
def test_only_the_old_message_that_is_now_refused_goes(world, model, seed):
    chat, texts = world.chat(), [f"topic-{number}." for number in range(7)]
    for text in texts:
        chat.tell(text)
    bad = random.Random(seed).choice(texts)
    refuse(model, lambda sent: bad in sent)
    assert chat.tell("Next.").text == "ok"
    sent = goes_on(chat, model)
    assert [text for text in texts if text not in sent] == [bad] and not folded(world, chat)
    world.wait(chat.compress(""))
    assert folded(world, chat) and bad not in goes_on(chat, model)


@pytest.mark.parametrize(
    "refusal", [fail(400, "Нет"), fail(404, "No endpoints found"), fail(500, "?"), fail(413, "")]
)
def test_a_model_that_sees_no_images_answers_and_another_still_gets_them(world, model, refusal):
    chat = world.chat()
    refuse(model, lambda sent: "image_url" in sent and '"model": "m"' in sent, refusal)
    assert world.wait(chat.send("What is this?", [PHOTO])).text == "ok"
    assert "auxiliary.vision" in world.notices[0] and "cannot see them" in goes_on(chat, model)
    world.wait(chat.choose_model("seeing"))
    assert "image_url" in goes_on(chat, model)


def test_of_too_many_images_the_new_one_stays(world, model):
    chat = world.chat()
    refuse(model, lambda sent: sent.count("data:image") > 2)
    for _ in range(3):
        world.wait(chat.send("Look.", [PHOTO]))
    assert [isinstance(m["content"], list) for m in model.requests[-1]["messages"][1::2]] == [
        False,
        False,
        True,
    ]


def test_old_reasoning_goes(world, model):
    model.script([think("pondering"), "Yes."])
    (chat := world.chat()).tell("Well?")
    refuse(model, lambda sent: "pondering" in sent)
    assert chat.tell("Sure?").text == "ok" and "Yes." in goes_on(chat, model)


@pytest.mark.parametrize("most", [4096, 2000])
def test_a_shorter_reply_is_asked_for_until_one_needs_more(world, model, most):
    refuse(model, lambda sent: json.loads(sent)["max_tokens"] > most)
    (chat := world.chat()).tell("Hello")
    goes_on(chat, model)
    model.respond = finish("length", "ok")
    chat.tell("Go on at length.")
    assert json.loads(goes_on(chat, model))["max_tokens"] == 8192


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_history_that_is_too_large_is_summarised_in_pieces_that_fit(world, model, refusal):
    chat = world.chat()
    for _ in range(6):
        chat.tell("Old talk about glazes. " * 600)
    refuse(model, lambda sent: len(sent) > 45_000, refusal)
    assert chat.tell("Next.").text == "ok" and folded(world, chat)
    assert "Next." in goes_on(chat, model) and not any("summary failed" in told for told in world.notices)


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_of_everything_changes_nothing(world, model, refusal):
    chat = world.chat()
    world.wait(chat.send("Old talk. " * 2000, [PHOTO]))
    whole = json.loads(goes_on(chat, model))
    model.respond = refusal
    with pytest.raises(ModelError, match=str(refusal.status)):
        chat.tell("Next.")
    model.respond = "ok"
    after = json.loads(goes_on(chat, model))
    assert after["messages"][:4] == whole["messages"] and after["max_tokens"] == whole["max_tokens"]


@pytest.mark.parametrize("times", range(1, 4))
def test_a_refusal_that_passes_costs_no_history(world, model, times):
    (chat := world.chat()).tell("Old talk. " * 2000)
    model.script(*[fail(400, "Hiccup")] * times)
    assert chat.tell("Next.").text == "ok"
    assert "Old talk. " * 1999 in goes_on(chat, model) and not folded(world, chat)


def test_a_call_that_groq_refuses_is_run_or_answered(world, model):
    def refused(name, arguments):
        written = json.dumps({"name": name, "arguments": arguments})
        return {
            "error": {
                "message": "Not in request.tools",
                "code": "tool_use_failed",
                "failed_generation": written,
            }
        }

    (world.work / "note").write_text("milk")
    model.script(raw(refused("browser.open", {})), raw(refused("read_file", {"path": "note"})), "Milk.")
    assert world.chat().tell("Read it.").text == "Milk."
    unknown, read = results_of(model.requests[-1])
    assert "browser.open" in unknown and "milk" in read
