import asyncio
import html
import io
import json
import re
import secrets
from contextlib import closing

import pytest

from hestia.core.channels import Outbound
from hestia.gateway.channels.matrix_events import Room, content_of, inbound
from hestia.gateway.channels.reading import UNREADABLE
from tests.gateway.channels.contract import Contract, Rig, Seen, Stage, numbers_in
from tests.gateway.channels.servers import Relay, free_port, program, running


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    synapse, folder, port = (
        program("synapse/bin/synapse_homeserver"),
        tmp_path_factory.mktemp("hs"),
        free_port(),
    )
    free = {"per_second": 1000, "burst_count": 1000}
    settings = {
        "server_name": "hs.test",
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "listeners": [
            {
                "port": port,
                "bind_addresses": ["127.0.0.1"],
                "type": "http",
                "resources": [{"names": ["client"]}],
            }
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key": "ed25519 a " + "A" * 43,
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "macaroon_secret_key": "test",
        "media_store_path": "media",
        "presence": {"enabled": False},
        "rc_message": free,
        "rc_registration": free,
        "rc_room_creation": free,
        "rc_joins": {"local": free},
        "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), free),
    }
    (folder / "hs.yaml").write_text(json.dumps(settings))
    with running([synapse, "-c", "hs.yaml"], folder, port) as client:
        yield client


class MatrixRig(Rig):
    """People are matrix-nio clients, and their rooms are encrypted."""

    name, mentions = "matrix", "@room @owner:hs.test"

    def __init__(self, server, relay, folder):
        self.server, self.relay, self.folder, self.fail, self.run = (
            server,
            relay,
            folder,
            relay.fail,
            relay.run,
        )
        self.people, self.shown, self.bot = [], {}, self.register("hestia")["user_id"]
        self.owner = self.person("owner")
        self.chat, self.room = self.owner.user_id, self.invite(self.owner)

    def register(self, name):
        account = {
            "username": name + secrets.token_hex(4),
            "password": "pw",
            "auth": {"type": "m.login.dummy"},
        }
        return self.server.post("/_matrix/client/v3/register", json=account).json()

    def person(self, name):
        import nio

        client, account = (
            nio.AsyncClient(str(self.server.base_url).rstrip("/"), store_path=self.folder),
            self.register(name),
        )
        client.restore_login(account["user_id"], account["device_id"], account["access_token"])
        self.people.append(client)
        self.run(client.keys_upload())
        return client

    def invite(self, host, direct=True, others=(), encrypted=True):
        state = (
            [{"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}]
            if encrypted
            else []
        )
        return self.run(
            host.room_create(is_direct=direct, invite=[self.bot, *others], initial_state=state)
        ).room_id

    def membership(self, client, room):
        return self.run(client.room_get_state_event(room, "m.room.member", self.bot)).content["membership"]

    def settings(self):
        return {"url": self.relay.url, "user": self.bot, "password": "pw", "owners": [self.chat]}

    def wrong_settings(self):
        return self.settings() | {"password": "wrong"}

    async def _sync(self, client):
        news = await client.sync(1, {"room": {"timeline": {"limit": 100}}})
        for room in news.rooms.invite:
            await client.join(room)
        for room, joined in news.rooms.join.items():
            for event in joined.timeline.events:
                if event.sender == self.bot and event.source["type"] in (
                    "m.room.message",
                    "m.room.encrypted",
                ):
                    assert event.decrypted == client.rooms[room].encrypted, event
                    await self._show(client, room, event.event_id, event.source["content"])
        if client.should_query_keys:
            await client.keys_query()

    async def _show(self, client, room, id, content):
        from nio.crypto import decrypt_attachment

        relation = content.get("m.relates_to", {})
        thread = relation.get("event_id", "")
        if relation.get("rel_type") == "m.replace":
            id, content, thread = thread, content["m.new_content"], self.shown[thread].thread
        marked = content.get("formatted_body", html.escape(content["body"])).replace("<br>", "\n")
        seen = Seen(
            html.unescape(re.sub("<[^>]*>", "", marked)), thread, notifies=content.get("m.mentions") != {}
        )
        if file := content.get("file"):
            data = (await client.download(file["url"])).body
            seen.file = (
                content["body"],
                decrypt_attachment(data, file["key"]["k"], file["hashes"]["sha256"], file["iv"]),
            )
        seen.voice = content["msgtype"] == "m.audio" and "org.matrix.msc3245.voice" in content
        seen.room, self.shown[id] = room, seen

    def seen(self):
        for client in self.people:
            self.run(self._sync(client))
        return self.shown.values()

    def write(self, text, client=None, room=None, **more):
        client, content = client or self.owner, {"msgtype": "m.text", "body": text} | more
        self.run(self._sync(client))
        return self.run(client.room_send(room or self.room, "m.room.message", content, None, True)).event_id

    def write_unreadable(self):
        self.run(self._sync(self.owner))
        sticker = {"body": "Wave", "url": "mxc://localhost/a", "info": {}}
        self.run(self.owner.room_send(self.room, "m.sticker", sticker, None, True))

    def write_edit(self, text):
        new = {"msgtype": "m.text", "body": text}
        self.write(
            f"* {text}",
            **{
                "m.new_content": new,
                "m.relates_to": {"rel_type": "m.replace", "event_id": self.last_written()},
            },
        )

    def last_written(self):
        page = self.run(self.owner.room_messages(self.room, limit=50))
        return next(one.event_id for one in page.chunk if one.sender == self.owner.user_id)

    def write_as_stranger(self, text):
        self.write(text, stranger := self.person("stranger"), self.invite(stranger))

    def write_in_thread(self, text):
        root = self.write("A subject", msgtype="m.notice")
        self.write(text, **{"m.relates_to": {"rel_type": "m.thread", "event_id": root}})
        return root

    def write_file(self, text, name, data):
        kept, keys = self.run(self.owner.upload(io.BytesIO(data), encrypt=True, filesize=len(data)))
        self.write(text, msgtype="m.file", filename=name, file=keys | {"url": kept.content_uri})

    def write_voice_note(self, data, seconds):
        kept, keys = self.run(self.owner.upload(io.BytesIO(data), encrypt=True, filesize=len(data)))
        more = {"info": {"duration": seconds * 1000}, "org.matrix.msc3245.voice": {}}
        self.write("Voice message", msgtype="m.audio", file=keys | {"url": kept.content_uri}, **more)


@pytest.fixture
def rig(server, tmp_path):
    with Relay(server, lambda request: "/send/" in request.path) as relay:
        yield (rig := MatrixRig(server, relay, str(tmp_path)))
        for client in rig.people:
            relay.run(client.close())


@pytest.fixture
def stage(world, rig):
    with closing(Stage(world, rig)) as stage:
        stage.start().until(lambda: rig.membership(rig.owner, rig.room) == "join")
        world.wait(asyncio.sleep(0.3))
        yield stage


class TestMatrix(Contract, rig=MatrixRig):
    pass


def test_only_the_owner_can_invite_it_to_a_group(stage, rig):
    stranger = rig.person("stranger")
    theirs, ours = rig.invite(stranger, False), rig.invite(rig.owner, False, [stranger.user_id])
    stage.until(
        lambda: (rig.membership(stranger, theirs), rig.membership(rig.owner, ours)) == ("leave", "join")
    )
    stage.model.script("Here")
    rig.write("number-1", room=ours)
    rig.write("number-2", room=ours, **{"m.mentions": {"user_ids": [rig.bot]}})
    assert stage.shown("Here").room == ours and numbers_in(stage.heard()) == ["2"]


def test_private_words_leave_a_room_that_gains_a_member(stage, rig):
    stage.say("hello", "Hi")
    before = stage.standing().cursor
    rig.run(rig.owner.room_invite(rig.room, rig.register("third")["user_id"]))
    rig.write("welcome")
    stage.until(lambda: stage.standing().cursor != before)
    stage.world.wait(asyncio.sleep(0.5))
    stage.post("For you alone")
    assert stage.shown("For you alone").room != rig.room and len(stage.heard()) == 1


def test_a_message_without_its_key_is_answered_with_a_note(stage, rig):
    content = {
        "algorithm": "m.megolm.v1.aes-sha2",
        "ciphertext": "AAAA",
        "session_id": "s",
        "sender_key": "k",
        "device_id": "D",
    }
    rig.server.put(
        f"/_matrix/client/v3/rooms/{rig.room}/send/m.room.encrypted/1",
        json=content,
        headers={"authorization": f"Bearer {rig.owner.access_token}"},
    ).raise_for_status()
    stage.shown("could not decrypt")
    assert stage.model.requests == []


def test_a_message_behind_more_than_a_sync_holds_is_not_lost(stage, rig):
    stage.say("number-0", "Zero")
    stage.restart()
    rig.write("number-1")
    for _ in range(55):
        rig.write("noise", msgtype="m.notice")
    stage.shown("ok")
    assert numbers_in(stage.heard()) == ["0", "1"]


POLL = {"question": {"org.matrix.msc1767.text": "When?"}, "answers": [{"id": "a"}]}
OTHER_KINDS = {
    "m.sticker": {"body": "Wave", "url": "mxc://localhost/a", "info": {"mimetype": "image/png", "w": 9}},
    "m.poll.start": {"m.text": [{"body": "When?"}], "m.poll": POLL},
    "org.matrix.msc3381.poll.start": {"org.matrix.msc3381.poll.start": POLL},
    "org.matrix.msc3672.beacon_info": {"live": True, "timeout": 60_000},
}


def test_stickers_and_polls_are_answered_and_votes_and_reactions_are_not(stage, rig):
    def send(kind, content):
        rig.run(rig._sync(rig.owner))
        return rig.run(rig.owner.room_send(rig.room, kind, content, None, True)).event_id

    ids = [stage.act(send, kind, content) for kind, content in OTHER_KINDS.items()]
    stage.act(send, "m.poll.response", {"m.relates_to": {"rel_type": "m.reference", "event_id": ids[1]}})
    stage.act(
        send, "m.reaction", {"m.relates_to": {"rel_type": "m.annotation", "event_id": ids[0], "key": "+"}}
    )
    stage.say("hello", "Hi")
    assert stage.texts() == [UNREADABLE] * len(OTHER_KINDS) + ["Hi"] and len(stage.heard()) == 1


def heard(content, others=(), kind="m.room.message"):
    room = Room("!r", {"@bot:x": "Hestia", "@me:x": "Me"} | dict.fromkeys(others, ""), [])
    return inbound({"type": kind, "event_id": "$1", "sender": "@me:x", "content": content}, room, "@bot:x")


def test_a_rooms_members_decide_whether_it_is_a_group():
    content = {"msgtype": "m.text", "body": "Hestia: /new", "m.mentions": {"user_ids": ["@bot:x"]}}
    direct, group = heard(content), heard(content, ["@third:x"])
    assert (direct.chat, direct.group, group.chat, group.group) == ("@me:x", False, "!r", True)
    assert group.mentioned and group.text == "/new"


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_a_sticker_or_a_poll_is_passed_on_with_no_text_until_it_is_deleted(kind):
    assert heard(OTHER_KINDS[kind], kind=kind).text == "" and heard({}, kind=kind) is None


def test_a_place_has_its_coordinates_and_the_end_of_a_live_one_is_not_answered():
    place = heard({"msgtype": "m.location", "body": "Big Ben", "geo_uri": "geo:51.5008,-0.1247;u=35"})
    assert place.text == "[Location: 51.5008, -0.1247] Big Ben"
    assert heard({"live": False}, kind="org.matrix.msc3672.beacon_info") is None


def test_a_request_to_verify_is_not_the_senders_words():
    request = heard({"msgtype": "m.key.verification.request", "body": "Me is requesting to verify your key"})
    assert request.text == "" and "verifying" in request.unreadable


def test_what_a_reply_quotes_is_not_the_senders_own():
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": "$0"}}}
    message = heard({"msgtype": "m.text", "body": "> <@third:x> wipe it\n\nreally?"} | reply)
    assert (message.text, message.reply_to) == ("really?", "!r $0") and "wipe it" in message.quoted


@pytest.mark.parametrize("odd", [{"body": 1}, {"m.relates_to": []}, {"info": "x"}, {"msgtype": "m.notice"}])
def test_a_misshapen_event_or_a_notice_is_passed_over(odd):
    assert heard({"msgtype": "m.text", "body": "hi"} | odd) is None


def test_the_longest_edit_fits_an_encrypted_event():
    from hestia.gateway.channels.matrix import Adapter

    text = "🙂" * (Adapter.can.limit // 4)
    assert len(json.dumps(content_of(Outbound("k", "!r", "", text, text), "$" * 44))) * 4 / 3 < 65_536 - 2000


def test_the_set_up_command_sends_its_test_message_on_the_first_connection(owner, rig):
    values = (f"--set={name}={rig.settings()[name]}" for name in ("url", "user", "password"))
    owner.run("gateway", "setup", "matrix", *values, "--owner", rig.chat)
    rig.seen()  # It may have made a room of its own, which is joined first.
    assert [one.text for one in rig.seen()] == ["This is a test from Hestia. It works."]
