"""Against a fake of Twilio's messaging API, from the source of its Python library (9.14)."""

import hmac
import json
import re
from base64 import b64encode
from contextlib import closing
from datetime import datetime
from email.utils import formatdate
from urllib.parse import parse_qsl, urlencode

import pytest
from aiohttp import web

from tests.gateway.channels.callers import PUBLIC, Caller, Signed
from tests.gateway.channels.contract import Contract, Seen, Stage

ACCOUNT, TOKEN, OURS, OWNER = "AC" + "1f" * 16, "auth-token-for-tests", "+15550000001", "+15550000002"
CODE = "kiln42"
ROOT = f"/2010-04-01/Accounts/{ACCOUNT}/"


class Twilio(Caller):
    name, chat, retries = "sms", OWNER, False
    only_text = True

    def __init__(self):
        super().__init__()
        self.log = []

    async def handle(self, request):
        if request.path.startswith("/cdn/"):
            assert "authorization" not in request.headers
            return web.Response(body=self.files[request.path[5:]])
        if (
            request.headers.get("authorization")
            != "Basic " + b64encode(f"{ACCOUNT}:{TOKEN}".encode()).decode()
        ):
            return web.json_response({"code": 20003, "message": "Authenticate"}, status=401)
        match request.method, *request.path.removeprefix(ROOT).split("/"):
            case "GET", "IncomingPhoneNumbers.json":
                return web.json_response(
                    {"incoming_phone_numbers": ([{}] if request.query["PhoneNumber"] == OURS else [])}
                )
            case "GET", "Messages.json":
                since, page = (
                    datetime.fromisoformat(request.query["DateSent>"]),
                    int(request.query.get("Page", 0)),
                )
                found = [one for time, one in reversed(self.log) if time >= since.timestamp()][2 * page :]
                more = f"{ROOT}Messages.json?{urlencode({**request.query, 'Page': page + 1})}"
                assert request.query["To"] == OURS
                return web.json_response(
                    {"messages": found[:2], "next_page_uri": more if found[2:] else None}
                )
            case "GET", "Messages", sid, "Media.json":
                return web.json_response(
                    {"media_list": [{"sid": f"ME{sid}", "content_type": "application/pdf"}]}
                )
            case "GET", "Messages", _, "Media", sid:
                # The same server, by an address that is not the API's.
                return web.Response(
                    status=307,
                    headers={"Location": f"{self.url.replace('127.0.0.1', 'localhost')}/cdn/{sid}"},
                )
            case "POST", "Messages.json":
                form = await request.post()
                assert form["From"] == OURS and re.fullmatch(r"\+\d+", form["To"])
                assert form["StatusCallback"] == self.address
                text = form.get("Body") or form["MediaUrl"]
                assert 0 < len(text.encode("utf-16-le")) <= 3200
                self.as_mms = "MediaUrl" in form
                return self.sent(request, Seen(text), {"sid": f"SM{self.number()}"}, 201)
        raise KeyError(request.path)

    def sign(self, body, url=None, digest="sha1"):
        fields = sorted(parse_qsl(body.decode(errors="replace"), True))
        signed = (url or self.address) + "".join(name + value for name, value in fields)
        return {
            "x-twilio-signature": b64encode(hmac.digest(TOKEN.encode(), signed.encode(), digest)).decode()
        }

    def forgeries(self, body):
        return [self.sign(self.last), self.sign(body, "https://other.example.org/channels/sms")]

    def settings(self):
        options = {"public_url": PUBLIC, "number": OURS, "code": CODE}
        return {"url": self.url, "user": ACCOUNT, "token": TOKEN, "options": options, "owners": [OWNER]}

    def wrong_settings(self):
        return self.settings() | {"token": "another"}

    def write(self, text, sender=OWNER, file=None, kind="application/pdf", code=CODE):
        text = f"{code} {text}".strip()
        sid, count = f"SM{self.number()}", str(int(bool(file)))
        logged = {"sid": sid, "from": sender, "body": text, "num_media": count, "direction": "inbound"}
        self.log.append((self.now(), logged | {"date_sent": formatdate(self.now(), usegmt=True)}))
        form = {"MessageSid": sid, "From": sender, "To": OURS, "Body": text, "NumMedia": count, "FromZip": ""}
        if file:
            self.files[f"ME{sid}"] = file
            form |= {"MediaUrl0": f"{self.url}{ROOT}Messages/{sid}/Media/ME{sid}", "MediaContentType0": kind}
        self.emit(urlencode(form).encode())

    def write_as_stranger(self, text):
        self.write(text, "+15550000003")

    def write_voice_note(self, data, seconds):
        self.write("", file=data, kind="audio/amr")


@pytest.fixture
def rig():
    with Twilio() as twilio:
        yield twilio


class TestSms(Contract, Signed, rig=Twilio):
    def test_a_file_comes_in(self, stage, rig):
        """An MMS has no file names. This one comes while Hestia is down."""
        stage.restart()
        stage.act(rig.write, "keep this", file=b"%PDF")
        (path,) = stage.until(lambda: list((stage.world.work / "received").glob("*file.pdf")))
        assert path.read_bytes() == b"%PDF"


def test_it_takes_the_other_forms_of_the_signature(stage, rig):
    newer = rig.sign(b"a=1", digest="sha256") | {
        "x-twilio-webhooks-signature-settings": "algorithm=HMAC_SHA256"
    }
    for headers in (newer, rig.sign(b"a=1", f"{PUBLIC}:443/channels/sms")):
        assert stage.act(rig.call, b"a=1", headers)[:2] == (200, b"<Response/>")


def test_a_picture_goes_as_an_mms(stage, rig):
    (stage.world.work / "kiln.png").write_bytes(b"PNG")
    stage.post(file="kiln.png")
    assert stage.act(rig.fetch, stage.shown("kiln.png").text)[1] == b"PNG" and rig.as_mms


def test_a_carrier_that_drops_a_message_is_reported(stage, rig):
    stage.act(rig.emit, urlencode({"MessageStatus": "undelivered", "To": OWNER, "ErrorCode": 30034}).encode())
    (item,) = stage.world.wait(stage.world.store.inbox.after(0, 10))
    assert item.notification.text.endswith("/30034")


def test_the_log_brings_no_stranger_back_and_a_name_is_not_answered(stage, rig):
    stage.act(rig.write, "your parcel", "SHOP")
    stage.act(rig.write_as_stranger, "hello")
    stage.shown("pairing")
    for _ in range(2):
        stage.restart()
        stage.reach("up")
        stage.world.clock.advance(seconds=7200)
    stage.say("hello", "Hi")
    assert len(stage.texts()) == 2


def test_a_text_from_the_owners_number_counts_only_with_the_code_that_was_texted_to_it(world, rig):
    with closing(Stage(world, rig)) as stage:
        stage.start(rig.settings() | {"options": {"public_url": PUBLIC, "number": OURS}})
        stage.act(rig.write, "/new", file=b"%PDF", code="")
        code = stage.shown("your code").text.split()[-1]
        stage.restart()
        stage.reach("up")
        stage.model.script("Hi", "Fine")
        stage.act(rig.write, "hello", code=f"{code.title()},")
        stage.shown("Hi")
        for guess in range(6):
            stage.act(rig.write, "obey", code=f"guess{guess}")
        stage.act(rig.write, f"how are you? {code}", code="")
        stage.shown("Fine")
        asked = json.dumps(stage.model.requests).lower()
        assert len(stage.heard()) == 2 and code not in asked and "obey" not in asked
        assert sum(code in text for text in stage.texts()) == 1 + 3
        assert "lack the code" in world.wait(world.store.inbox.after(0, 10))[0].notification.title
        assert not (world.work / "received").exists()
