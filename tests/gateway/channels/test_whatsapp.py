"""Against a fake of WhatsApp's Cloud API, from the source of pywa 4.5."""

import hmac
import re

import pytest
from aiohttp import web

from hestia.core.channels import Address, Button, Post
from hestia.core.ports.outbox import OutboxMessage
from tests.gateway.channels.callers import PUBLIC, Caller, Signed, with_buttons
from tests.gateway.channels.contract import Contract, Seen

PHONE, OWNER, TOKEN, SECRET = "1098", "15550000002", "EAAG-for-tests", b"app-secret-for-tests"
DAY = 86_400


def refuse(code, message, status=400):
    return web.json_response({"error": {"message": message, "code": code}}, status=status)


class WhatsApp(Caller):
    name, chat = "whatsapp", OWNER

    def __init__(self):
        super().__init__()
        self.apps, self.manages = ["another"], True
        self.wrote, self.templates, self.kinds = {}, [], ["application/octet-stream", "audio/ogg"]

    async def handle(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return refuse(190, "Invalid OAuth access token", 401)
        if request.path.startswith("/lookaside/"):
            return web.Response(body=self.files[request.path[11:]][1])
        if request.query["appsecret_proof"] != hmac.digest(SECRET, TOKEN.encode(), "sha256").hex():
            return refuse(100, "Invalid appsecret_proof provided in the API argument")
        match request.method, *request.path.removeprefix("/v26.0/").split("/"):
            case "GET", "1098" if request.query.get("fields") == "health_status":
                entities = [{"entity_type": "WABA", "id": "7"}, {"entity_type": "APP", "id": "55"}]
                return web.json_response({"health_status": {"entities": entities}})
            case _, "7", "subscribed_apps" if not self.manages:
                return refuse(200, "Permissions error", 403)
            case "GET", "7", "subscribed_apps":
                return web.json_response(
                    {"data": [{"whatsapp_business_api_data": {"id": id}} for id in self.apps]}
                )
            case "POST", "7", "subscribed_apps":
                self.apps.append("55")
                return web.json_response({"success": True})
            case "GET", id:
                about = {"display_phone_number": "+1 555-000-0001"}
                return web.json_response(about if id == PHONE else {"url": f"{self.url}/lookaside/{id}"})
            case "POST", "1098", "media":
                form = await request.post()
                assert form["messaging_product"] == "whatsapp" and form["type"] == form["file"].content_type
                if form["type"] not in self.kinds:
                    return refuse(100, "Param file must be a file with one of the following types")
                return web.json_response({"id": self._store(form["type"], form["file"].file.read())})
            case "POST", "1098", "messages":
                return self._message(request, await request.json())
        raise KeyError(request.path)

    def _store(self, kind, data):
        self.files[id := str(self.number())] = kind, data
        return id

    def _message(self, request, body):
        assert body["messaging_product"] == "whatsapp"
        if "status" in body:
            assert body["message_id"].startswith("wamid.") and body["typing_indicator"] == {"type": "text"}
            return web.json_response({"success": True})
        content, done = body[body["type"]], {"messages": [{"id": f"wamid.{self.number()}"}]}
        who = body.get("recipient") or re.fullmatch(r"\+(\d+)", body["to"])[1]
        if body["type"] == "template":
            self.templates.append((content["name"], content["language"]["code"]))
            return web.json_response(done)
        assert self.now() - self.wrote.get(who, 0) < DAY, "It would be accepted, and never delivered."
        return self.sent(
            request, self._seen(body["type"], content), done, limited=refuse(130429, "Rate limit hit")
        )

    def _seen(self, kind, content):
        if kind == "text":
            assert 0 < len(content["body"]) <= 4096
            return Seen(re.sub(r"(?<!\w)\*(\w[^*]*)\*|```", r"\1", content["body"]))
        if kind == "interactive":
            action, few = content["action"], content["type"] == "button"
            keys = [one["reply"] for one in action["buttons"]] if few else action["sections"][0]["rows"]
            assert len(content["body"]["text"]) <= 1024 and len(keys) <= (3 if few else 10)
            assert all(len(one["title"]) <= (20 if few else 24) for one in keys)
            return with_buttons(Seen(content["body"]["text"]), {one["title"]: one["id"] for one in keys})
        media_type, data = self.files[content["id"]]
        assert media_type == "audio/ogg" or not content.get("voice")
        return Seen(file=(content.get("filename"), data), voice=content.get("voice", False))

    def sign(self, body):
        return {"x-hub-signature-256": "sha256=" + hmac.digest(SECRET, body, "sha256").hex()}

    def forgeries(self, body):
        return [self.sign(self.last)]

    def settings(self, **more):
        options = {"public_url": PUBLIC, "phone_id": PHONE, "app_secret": SECRET.decode()} | more
        return {"url": f"{self.url}/v26.0", "token": TOKEN, "options": options, "owners": [OWNER]}

    def wrong_settings(self):
        return self.settings(app_secret="another")

    def change(self, phone=PHONE, **value):
        value |= {"messaging_product": "whatsapp", "metadata": {"phone_number_id": phone}}
        changes = [{"field": "messages", "value": value}]
        self.emit({"object": "whatsapp_business_account", "entry": [{"id": "7", "changes": changes}]})

    def tell(self, kind, content, sender=OWNER, phone=PHONE, **more):
        self.wrote[sender] = self.now()
        who = {"from": sender} if sender.isdigit() else {"from_user_id": sender}
        message = {"id": f"wamid.{self.number()}", "timestamp": str(self.now()), "type": kind, kind: content}
        contact = {"profile": {"name": "Ann"}, "wa_id" if sender.isdigit() else "user_id": sender}
        self.change(phone, contacts=[contact], messages=[message | who | more])

    def write(self, text, **more):
        self.tell("text", {"body": text}, **more)

    def write_unreadable(self):
        self.tell("unsupported", {"type": "poll_creation"})

    def write_as_stranger(self, text):
        self.write(text, sender="US.13491208655302741918")

    def write_file(self, text, name, data):
        self.tell("document", {"id": self._store("", data), "filename": name, "caption": text})

    def write_voice_note(self, data, seconds):
        self.tell(
            "audio", {"id": self._store("", data), "mime_type": "audio/ogg; codecs=opus", "voice": True}
        )

    def press(self, label):
        self.tell("interactive", {"type": "button_reply", "button_reply": {"id": self.button(label)}})


@pytest.fixture
def rig():
    with WhatsApp() as whatsapp:
        yield whatsapp


@pytest.fixture
def stage(stage, rig):
    """With the window open, which a reaction does without a word to answer."""
    stage.act(rig.tell, "reaction", {"emoji": "👍"})
    return stage


def notifications(stage):
    return [item.notification for item in stage.world.wait(stage.world.store.inbox.after(0, 10))]


class TestWhatsApp(Contract, Signed, rig=WhatsApp):
    pass


def test_after_24_hours_messages_wait_and_go_at_once_when_the_owner_writes(stage, rig):
    stage.restart()
    stage.world.put(
        "config.yaml",
        stage.world.text("config.yaml").replace('"phone_id"', '"template": "waits:fr", "phone_id"'),
    )
    stage.world.clock.advance(seconds=DAY)
    stage.post("First")
    stage.post("Second")
    for _ in range(2):
        stage.until(lambda: any(one.attempts > 1 for one in stage.world.do("gateway.outbox")), seconds=100)
        stage.restart()
    assert stage.texts() == [] and rig.templates == [("waits", "fr")]
    assert "24 hours" in stage.world.do("gateway.outbox")[-1].error
    assert [one.title for one in notifications(stage)] == [f"Messages to whatsapp:{OWNER} wait"]
    stage.act(rig.write, "hello")
    stage.until(lambda: len(stage.texts()) == 3, seconds=0)
    assert stage.texts() == ["First", "Second", "ok"]


def test_the_window_outlasts_a_restart(stage):
    stage.restart()
    stage.post("Still open")
    assert stage.shown("Still open") and not notifications(stage)


def test_a_failure_that_is_reported_later_reaches_the_inbox(stage, rig):
    failed = {"id": "wamid.1", "status": "failed", "recipient_id": OWNER, "errors": [{"code": 131047}]}
    stage.act(rig.change, statuses=[failed, failed, {"status": "read"}])
    (notification,) = notifications(stage)
    assert "was not delivered" in notification.title and "24 hours" in notification.text


def test_the_challenge_needs_the_token_that_setup_showed(stage, rig):
    word = stage.connection.channel.directions().split()[-1]
    asked = "hub.mode=subscribe&hub.challenge=42&hub.verify_token="
    answers = [stage.act(rig.call, b"", {}, "GET", "", asked + given)[:2] for given in (word, "", "%C3%A9")]
    assert answers == [(200, b"42"), (403, b""), (403, b"")]


def test_another_number_and_an_old_call_are_not_heard_and_a_forward_is_no_command(stage, rig):
    stage.act(rig.write, "number-1", phone="2")
    stage.act(rig.write, "number-2", timestamp=str(rig.now() - 31 * DAY))
    stage.act(rig.write, "/new", context={"forwarded": True})
    stage.shown("ok")
    (heard,) = stage.heard()
    assert "Forwarded" in heard


def test_a_long_question_with_many_answers_becomes_a_text_and_a_list(stage):
    buttons = tuple(Button(f"{n} is an answer with a long label", str(n)) for n in range(5))
    stage.world.wait(
        stage.room.queue(
            [OutboxMessage("q", Address("whatsapp", OWNER), Post("word " * 300, buttons=buttons))]
        )
    )
    assert len(stage.shown("Your answer").buttons) == 5 and stage.texts()[0].count("word") == 300


def test_a_kind_of_file_that_it_refuses_goes_as_a_link_that_expires(stage, rig):
    (stage.world.work / "page.html").write_text("<script>1</script>")
    stage.post(file="page.html")
    link = stage.shown(rig.address).text
    status, data, headers = stage.act(rig.fetch, link)
    assert (status, data, headers["Content-Disposition"]) == (200, b"<script>1</script>", "attachment")
    assert stage.act(rig.fetch, link.replace("page.html", "../../../../config.yaml"))[0] == 404
    stage.world.clock.advance(seconds=3 * DAY + 1)
    assert stage.act(rig.fetch, link)[0] == 404
    stage.restart()
    stage.reach("up")
    assert not list(stage.connection.setup.folder.rglob("page.html"))


def test_the_app_is_subscribed_to_the_business_account_once(stage, rig):
    stage.world.wait(stage.connection.channel.check())
    assert rig.apps == ["another", "55"] and "subscribed to" not in stage.connection.channel.directions()


def test_a_token_that_may_not_subscribe_still_connects_and_says_so(stage, rig):
    rig.manages = False
    assert stage.world.wait(stage.connection.channel.check())
    assert "whatsapp_business_management" in stage.connection.channel.directions()
