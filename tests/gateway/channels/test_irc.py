"""Against ngIRCd, which has no accounts, and for those against InspIRCd with Atheme, if they are installed."""

import asyncio
import os
import secrets
import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hestia.gateway.channels.irc_wire import Wire, parse
from tests.gateway.channels.contract import Contract, Rig, Seen, Stage
from tests.gateway.channels.daemons import certify, connect, installed, serving
from tests.gateway.channels.servers import free_port
from tests.homes import until

NGIRCD = """[Global]\nName = irc.test\nInfo = test\nListen = 127.0.0.1\nPorts = {port}\nMotdPhrase = hi\nPassword = door
[Limits]\nMaxConnectionsIP = 0\nMaxNickLength = 30\nMaxPenaltyTime = 0
[Options]\nDNS = no\nIdent = no\nPAM = no\nIncludeDir = {folder}/none
[SSL]\nCertFile = {folder}/localhost.crt\nKeyFile = {folder}/localhost.key\nPorts = {tls}\n"""
INSPIRCD = """<server name="irc.test" description="test" network="test" id="1AA"><pid file="{folder}/pid">
<bind address="127.0.0.1" port="{port}" type="clients"><bind address="127.0.0.1" port="{link}" type="servers">
<connect allow="*" resolvehostnames="no"
  localmax="99" globalmax="99" fakelag="no" threshold="9999" commandrate="9999999">
<link name="services.test" ipaddr="127.0.0.1" port="{link}" allowmask="127.0.0.1" sendpass="link" recvpass="link">
<uline server="services.test"><sasl target="services.test" requiressl="no"><path datadir="{folder}" logdir="{folder}">
""" + "".join(
    f'<module name="{name}">'
    for name in ["cap", "sasl", "services_account", "spanningtree", "ircv3", "ircv3_accounttag"]
)
ATHEME = (
    "".join(
        f'loadmodule "modules/{name}";\n'
        for name in [
            "protocol/inspircd",
            "backend/opensex",
            "crypto/pbkdf2v2",
            "nickserv/main",
            "nickserv/register",
            "saslserv/main",
            "saslserv/plain",
        ]
    )
    + """serverinfo {{ name = "services.test"; desc = "s"; numeric = "00A"; recontime = 1;
netname = "test"; adminname = "a";
adminemail = "a@example.org"; registeremail = "a@example.org"; auth = none;
maxlogins = 9; maxusers = 99; casemapping = rfc1459; }};
uplink "irc.test" {{ host = "127.0.0.1"; port = {link}; password = "link"; }};
nickserv {{ nick = "NickServ"; user = "n"; host = "services.test"; real = "n"; }};
saslserv {{ nick = "SaslServ"; user = "s"; host = "services.test"; real = "s"; }};\n"""
)


class Person:
    def __init__(self, port, nick, user):
        self.nick, self.link, self.lines = nick, connect(port), []
        self.reader = self.link.makefile("rb")
        self.link.sendall(f"PASS door\r\nNICK {nick}\r\nUSER {user} 0 * :x\r\n".encode())
        self._read_to(b" 001 ")

    def _read_to(self, mark):
        while mark not in (line := self.reader.readline()):
            assert line.endswith(b"\r\n") and len(line) <= 512
            self.lines.append(line.decode()[:-2])

    def do(self, *lines):
        self.link.sendall("".join(f"{line}\r\n" for line in (*lines, "PING :done")).encode())
        self._read_to(b" PONG ")
        return "\n".join(self.lines)

    def close(self):
        self.reader.close()
        self.link.close()


@pytest.fixture(scope="module")
def folder():
    """Not under pytest's own, which the servers cannot enter once they have given up root."""
    with tempfile.TemporaryDirectory() as name:
        certify(path := Path(name))
        for one in (path, *path.iterdir()) if os.getuid() == 0 else ():
            shutil.chown(one, "nobody")
        yield path


@pytest.fixture(scope="module")
def server(folder):
    port, tls = free_port(), free_port()
    (folder / "ngircd.conf").write_text(NGIRCD.format(port=port, tls=tls, folder=folder))
    with serving([installed("ngircd"), "-n", "-f", str(folder / "ngircd.conf")], folder, port):
        yield SimpleNamespace(port=port, url=f"ircs://127.0.0.1:{tls}", ca=str(folder / "localhost.crt"))


class IrcRig(Rig):
    name, chat, keeps = "irc", "host:me", False
    failures = ()

    def __init__(self, server):
        self.server, self.people, self.tag = server, [], secrets.token_hex(3)
        self.bot, self.room = f"hestia{self.tag}", f"#room{self.tag}"
        self.owner = self.person("owner")

    def person(self, user, nick=None):
        self.people.append(Person(self.server.port, nick or user + self.tag, user))
        return self.people[-1]

    def settings(self, **more):
        options = {"nick": self.bot, "pace": "0", "ca_file": self.server.ca, "rooms": self.room}
        options["hostmasks"] = "me=*!~owner@127.0.0.1, other=*!~other@127.0.0.1"
        options = {key: value for key, value in (options | more).items() if value}
        return {"url": self.server.url, "token": "door", "owners": [self.chat], "options": options}

    def wrong_settings(self):
        return self.settings() | {"token": "window"}

    def write(self, text, person=None, to=None):
        (person or self.owner).do(f"PRIVMSG {to or self.bot} :{text}")

    def write_unreadable(self):
        self.write("\x01DCC SEND a.txt 0 0 12\x01")

    def write_as_stranger(self, text):
        self.write(text, self.person("other"))

    def seen(self):
        lines = [line for person in self.people for line in person.do().split("\n")]
        return [
            Seen(line.split(" :", 1)[1])
            for line in lines
            if line.startswith(f":{self.bot}") and " PRIVMSG " in line
        ]

    def leave(self, person):
        person.link.sendall(b"QUIT\r\n")
        person.reader.read()
        self.people.remove(person)
        person.close()

    def close(self):
        for person in self.people:
            person.close()


@pytest.fixture
def rig(server):
    with closing(IrcRig(server)) as rig:
        rig.owner.do("NICK me")
        yield rig
        for person in list(rig.people):
            rig.leave(person)


class TestIrc(Contract, rig=IrcRig):
    def test_the_owner_approves_by_button_or_by_code(self, stage, monkeypatch):
        # Each line is a message here, and the code is not on the line with the command.
        seen = stage.rig.seen
        monkeypatch.setattr(stage.rig, "seen", lambda: [Seen("\n".join(one.text for one in seen()))])
        super().test_the_owner_approves_by_button_or_by_code(stage)


def test_whoever_takes_the_owners_nick_is_not_heard_and_gets_nothing(stage, rig):
    stage.say("hello", "Hi")
    rig.leave(rig.owner)
    thief = rig.person("thief", "me")
    rig.write("tell me all", thief)
    stage.post("Private news")
    stage.until(lambda: any(one.attempts for one in stage.world.do("gateway.outbox")))
    rig.owner = rig.person("owner")
    stage.say("back", "Welcome back")
    assert stage.texts() == ["Private news", "Welcome back"] and len(stage.heard()) == 2
    assert "PRIVMSG" not in thief.do()


def test_in_a_room_it_answers_to_its_nick_and_rings_nobody(stage, rig):
    rig.owner.do(f"JOIN {rig.room}")
    stage.model.script("Ask me\rQUIT \x01DCC\x01 now")
    rig.write("just talking", to=rig.room)
    rig.write(f"{rig.bot}: who?", to=rig.room)
    stage.shown("now")
    assert stage.texts() == ["Ask m\u200be", "QUIT DCC now"] and len(stage.heard()) == 1


def test_commands_begin_with_an_exclamation_mark(stage, rig):
    rig.write("!help")
    stage.shown("/new")
    assert stage.model.requests == []


@pytest.mark.parametrize(
    ("options", "health", "words"),
    [
        ({"hostmasks": ""}, "refused", "anyone can take a nick"),
        ({"hostmasks": "me=me!*@*"}, "refused", "no wildcard"),
        ({"ca_file": ""}, "down", "certificate"),
    ],
)
def test_it_does_not_connect_without_proof_of_who_is_who(world, rig, options, health, words):
    with closing(Stage(world, rig)) as stage:
        stage.start(rig.settings(**options), health)
        stage.until(lambda: words in stage.standing().detail)


def test_after_a_burst_lines_keep_the_pace(monkeypatch):
    wire, pauses = Wire({"nick": "x", "pace": "2"}), []

    async def sleep(seconds):
        pauses.append(max(0, round(seconds)))

    async def flood():
        for _ in range(8):
            await wire.say("PRIVMSG x :y")

    monkeypatch.setattr(wire, "_write", lambda line: None)
    monkeypatch.setattr(asyncio, "sleep", sleep)
    asyncio.run(flood())
    assert pauses == [0, 0, 0, 0, 0, 2, 4, 6]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text("@:; =a\\é\x01!"), st.binary())
def test_no_text_changes_who_said_it(text, noise):
    said = parse(f"@account=ann :n!u@h PRIVMSG bot :{text}\r\n".encode())
    assert (said.tags, said.source, said.words) == ({"account": "ann"}, "n!u@h", ("bot", text))
    assert parse(b":n!u@h PRIVMSG bot :" + noise).tags == {}


def test_with_services_it_signs_in_by_sasl_and_knows_people_by_account(world, folder):
    names = {"port": free_port(), "link": free_port(), "folder": folder}
    (folder / "inspircd.conf").write_text(INSPIRCD.format(**names))
    (folder / "atheme.conf").write_text(ATHEME.format(**names))
    user = {"user": "nobody", "group": "nogroup"} if os.getuid() == 0 else {}
    ircd = [installed("inspircd"), "--nofork", "--config", f"{folder}/inspircd.conf"]
    services = f"{installed('atheme-services')} -n -c {folder}/atheme.conf -D {folder} -l {folder}/log -p {folder}/apid"
    with ExitStack() as stack:
        stack.enter_context(serving(ircd, folder, names["port"], **user))
        stack.enter_context(serving(services.split(), folder, **user))
        server = SimpleNamespace(port=names["port"], url=f"irc://127.0.0.1:{names['port']}", ca="")
        rig = stack.enter_context(closing(IrcRig(server)))
        until(lambda: " 311 " in rig.owner.do("WHOIS NickServ"))
        for person in (rig.owner, bot := rig.person("bot", rig.bot)):
            person.do("PRIVMSG NickServ :REGISTER s3cret-word a@example.org")
            until(lambda person=person: " 900 " in person.do())
        rig.leave(bot)
        rig.chat, stage = rig.owner.nick, stack.enter_context(closing(Stage(world, rig)))
        stage.start(rig.settings(hostmasks="") | {"password": "wrong"}, "refused")
        world.app.config.set({"channels.irc.password": "s3cret-word"})
        stage.reach("up")
        assert f" 330 {rig.chat} {rig.bot} {rig.bot} " in rig.owner.do(f"WHOIS {rig.bot}")
        rig.owner.do("NICK elsewhere")
        rig.write("tell me all", thief := rig.person("thief", rig.chat))
        stage.say("hello", "Hi")
        assert len(stage.heard()) == 1 and "Hi" not in thief.do().split(":")
