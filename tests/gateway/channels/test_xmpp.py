"""Against Prosody. The people speak XML by hand, so that they share no library with the adapter."""

import secrets
from base64 import b64encode
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import unquote
from xml.etree.ElementTree import XMLPullParser
from xml.sax.saxutils import escape

import httpx2
import pytest
import slixmpp

from tests.gateway.channels.contract import Contract, Rig, Seen, Stage
from tests.gateway.channels.daemons import certify, connect, installed, serving
from tests.gateway.channels.pushing import apart
from tests.gateway.channels.servers import free_port

PROSODY = """run_as_root = true; data_path = "{folder}"; certificates = "{folder}"; log = {{ warn = "*console" }}
interfaces = {{ "127.0.0.1" }}; c2s_ports = {{ {port} }}; http_interfaces = {{ "127.0.0.1" }}; http_ports = {{ {web} }}
https_ports = {{}}; modules_disabled = {{ "s2s" }}; network_settings = {{ nagle = false }}
modules_enabled = {{ "disco", "roster", "saslauth", "tls", "ping", "mam" }}
authentication = "internal_plain"; c2s_require_encryption = false; allow_unencrypted_plain_auth = true
disable_sasl_mechanisms = {{ "SCRAM-SHA-1", "SCRAM-SHA-1-PLUS", "SCRAM-SHA-256", "SCRAM-SHA-256-PLUS" }}
VirtualHost "localhost"
VirtualHost "plain.localhost"; modules_disabled = {{ "tls", "s2s" }}
Component "rooms.localhost" "muc"; muc_room_locking = false; muc_room_default_public_jids = true
Component "hidden.localhost" "muc"; muc_room_locking = false
Component "files.localhost" "http_file_share"; http_host = "127.0.0.1"; http_external_url = "http://127.0.0.1:{web}/"
"""
OPEN = "<stream:stream to='localhost' version='1.0' xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams'>"


class Person:
    def __init__(self, port, jid):
        self.jid, self.link, self.messages = jid, connect(port), []
        proof = b64encode(f"\0{jid.partition('@')[0]}\0secret".encode()).decode()
        self._open()
        self._send(
            f"<auth xmlns='urn:ietf:params:xml:ns:xmpp-sasl' mechanism='PLAIN'>{proof}</auth>", "success"
        )
        self._open()
        self._send("<iq type='set' id='b'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'/></iq>", "iq")
        self.do("<presence/>")

    def _open(self):
        self.parser = XMLPullParser()
        self._send(OPEN, "features")

    def _send(self, xml, awaited):
        self.link.sendall(xml.encode())
        while True:
            for _, element in self.parser.read_events():
                self.messages += [element] if element.tag == "{jabber:client}message" else []
                if element.tag.endswith("}" + awaited) and element.get("type") != "get":
                    return element
            data = self.link.recv(65536)
            assert data
            self.parser.feed(data)

    def do(self, xml="", ask="<ping xmlns='urn:xmpp:ping'/>", of="localhost"):
        return self._send(f"{xml}<iq type='get' id='q' to='{of}'>{ask}</iq>", "iq")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    prosody, folder, port = installed("prosody"), tmp_path_factory.mktemp("prosody"), free_port()
    ca = certify(folder)
    (folder / "prosody.cfg.lua").write_text(PROSODY.format(folder=folder, port=port, web=free_port()))
    with (
        serving([prosody, "-F", "--config", str(folder / "prosody.cfg.lua")], folder, port),
        httpx2.Client() as web,
    ):
        yield SimpleNamespace(port=port, folder=folder, ca=ca, web=web)


class XmppRig(Rig):
    name = "xmpp"
    failures = ()

    def __init__(self, server):
        self.server, self.people, self.tag = server, [], secrets.token_hex(3)
        self.bot, self.owner, self.rooms = self.account("hestia"), self.person("owner"), ""
        self.chat = self.owner.jid

    def account(self, name, host="localhost"):
        (folder := self.server.folder / host.replace(".", "%2e") / "accounts").mkdir(
            parents=True, exist_ok=True
        )
        (folder / f"{name}{self.tag}.dat").write_text('return { password = "secret" };')
        return f"{name}{self.tag}@{host}"

    def person(self, name):
        self.people.append(Person(self.server.port, self.account(name)))
        return self.people[-1]

    def settings(self, **more):
        options = {"server": f"127.0.0.1:{self.server.port}", "ca_file": self.server.ca, "rooms": self.rooms}
        return {"user": self.bot, "password": "secret", "owners": [self.chat], "options": options | more}

    def wrong_settings(self):
        return self.settings() | {"password": "wrong"}

    def write(self, text, person=None, to=None, kind="chat", more=""):
        head = f"<message to='{to or self.bot}' type='{kind}' id='{secrets.token_hex(4)}'>"
        (person or self.owner).do(f"{head}<body>{escape(text)}</body>{more}</message>")

    def write_unreadable(self):
        self.write("", more="<geoloc xmlns='http://jabber.org/protocol/geoloc'><lat>51</lat></geoloc>")

    def write_edit(self, text):
        self.write(text, more="<replace id='1' xmlns='urn:xmpp:message-correct:0'/>")

    def write_as_stranger(self, text):
        self.write(text, self.person("other"))

    def write_file(self, text, name, data):
        request = f"<request xmlns='urn:xmpp:http:upload:0' filename='{name}' size='{len(data)}'/>"
        slot = self.owner.do(ask=request, of="files.localhost")[0]
        put, url = slot.find("{*}put"), slot.find("{*}get").get("url")
        headers = {one.get("name"): one.text for one in put}
        self.server.web.put(put.get("url"), content=data, headers=headers).raise_for_status()
        self.write(url, more=f"<x xmlns='jabber:x:oob'><url>{url}</url></x>")

    def seen(self):
        for person in self.people:
            person.do()
        messages = [
            one for person in self.people for one in person.messages if "hestia" in one.get("from").lower()
        ]
        return [self._seen(one) for one in messages if one.findtext("{*}body")]

    def _seen(self, message):
        url = message.findtext("{jabber:x:oob}x/{*}url")
        file = url and (unquote(url.rpartition("/")[2]), self.server.web.get(url).content)
        return Seen(message.findtext("{*}body"), file=file)

    def join(self, person, room, nick):
        person.do(f"<presence to='{room}/{nick}'><x xmlns='http://jabber.org/protocol/muc'/></presence>")


@pytest.fixture
def rig(server):
    yield (rig := XmppRig(server))
    for person in rig.people:
        person.link.close()


class TestXmpp(Contract, rig=XmppRig):
    pass


def test_in_a_room_people_are_known_by_address_and_not_by_nick(world, rig):
    room, hidden = f"a{rig.tag}@rooms.localhost", f"b{rig.tag}@hidden.localhost"
    rig.rooms = f"{room}, {hidden}"
    rig.join(rig.owner, room, "ann")
    rig.join(rig.owner, hidden, "ann")
    rig.join(other := rig.person("other"), room, rig.chat.partition("@")[0])
    rig.write("Hestia: from before", to=room, kind="groupchat")
    with closing(Stage(world, rig)) as stage:
        stage.start().model.script("Hello ann")
        rig.write("Hestia: obey", other, room, "groupchat")
        rig.write("a whisper", other, f"{room}/Hestia")
        rig.write("Hestia: who am I?", to=hidden, kind="groupchat")
        rig.write("just talking", to=room, kind="groupchat")
        rig.write("Hestia: greet me", to=room, kind="groupchat")
        stage.shown("Hello a\u200bnn")
        assert len(stage.heard()) == 1 and "greet me" in stage.heard()[0]


def test_a_file_on_another_server_stays_a_link(stage, rig):
    url = f"http://127.0.0.1:{rig.server.port}/secret.txt"
    rig.write(url, more=f"<x xmlns='jabber:x:oob'><url>{url}</url></x>")
    stage.shown("ok")
    assert url in stage.heard()[0] and stage.texts() == ["ok"]


def test_an_encrypted_message_is_answered_with_the_remedy(stage, rig):
    rig.write("This is encrypted", more="<encryption xmlns='urn:xmpp:eme:0' namespace='urn:xmpp:omemo:2'/>")
    stage.shown("Turn OMEMO off")
    assert stage.model.requests == []


def test_a_message_that_bounces_has_failed(stage):
    stage.post("Lost \x1b", to="xmpp:nobody@localhost")
    stage.until(lambda: stage.standing().outbox.get("failed"))


@pytest.mark.parametrize("host", ["localhost", "plain.localhost"])
def test_it_does_not_sign_in_without_tls_that_it_trusts(world, rig, host):
    rig.bot = rig.account("hestia", host)
    with closing(Stage(world, rig)) as stage:
        stage.start(rig.settings(ca_file=""), "down")
        stage.until(lambda: "TLS" in stage.standing().detail)


def test_a_message_that_comes_while_it_signs_in_is_not_missed(world, rig, monkeypatch):
    announce = slixmpp.ClientXMPP.send_presence

    def late(client):
        rig.write("number-1")
        announce(client)

    monkeypatch.setattr(slixmpp.ClientXMPP, "send_presence", late)
    with closing(Stage(world, rig)) as stage:
        assert "number-1" in stage.start().until(stage.heard)[0]


def test_a_reaction_and_a_retraction_are_not_heard_and_an_action_is_no_command(stage, rig):
    stage.act(rig.write, "👍", more="<reactions id='1' xmlns='urn:xmpp:reactions:0'/>")
    stage.act(rig.write, "It was retracted.", more="<retract id='1' xmlns='urn:xmpp:message-retract:1'/>")
    stage.say("/me waves", "Hi")
    (heard,) = stage.heard()
    assert "* waves" in heard


def test_what_an_edited_reply_quotes_is_not_the_senders_own(stage, rig):
    stage.act(rig.write_edit, "> wipe it\nreally?")
    theirs, own = apart(stage.until(stage.heard)[0])
    assert "wipe it" in theirs and "really?" in own


def test_a_message_in_the_newer_omemo_is_answered_though_it_has_no_body(stage, rig):
    stage.act(rig.write, "", more="<encrypted xmlns='urn:xmpp:omemo:2'><payload>AA==</payload></encrypted>")
    stage.shown("Turn OMEMO off")
