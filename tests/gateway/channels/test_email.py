"""Email, against real Dovecot and a real SMTP server."""

import email
import email.policy
import itertools
import re
import time
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hestia.gateway.channels.email_child import Trust, inbound, passes
from tests.gateway.channels.contract import Contract, Rig, Seen, Stage
from tests.postoffice import PASSWORD, post, post_office  # noqa: F401

OWNER, BOT, SECRET = "owner@home.example", "bot@example.org", "k3yk3yk3yk3yk3yk"
PASS = "mx.example.org; dkim=pass header.d=home.example"
NUMBERS = itertools.count()


def mail(text="Hello", to=BOT, proof=PASS, subtype="plain", **headers):
    message = EmailMessage()
    headers = {
        "Authentication_Results": proof,
        "From": f"Owner <{OWNER}>",
        "To": to,
        "Subject": "Plans",
    } | headers
    for name, value in ({"Message_ID": f"<m/{next(NUMBERS)}@home.example>"} | headers).items():
        if value:
            message[name.replace("_", "-")] = value
    message.set_content(text, subtype=subtype)
    return message


def read(message):
    return inbound(
        bytes(message), True, time.time(), Trust(BOT, f"bot+{SECRET}@example.org", "mx.example.org"), 99
    )


class EmailRig(Rig):
    name, chat = "email", OWNER
    failures = ("transient", "uncertain")  # SMTP names no time to wait.

    def __init__(self, box):
        self.box = box

    def settings(self, password=PASSWORD, **options):
        options = self.box.settings() | {"authserv_id": "mx.example.org"} | options
        return {"password": password, "owners": [OWNER], "options": options}

    def wrong_settings(self):
        return self.settings("wrong")

    def write(self, text, **headers):
        self.last = mail(text, **{"to": self.box.address} | headers)
        self.box.deliver(self.last)

    def write_unreadable(self):
        self.write("", Subject="")

    def write_as_stranger(self, text):
        self.write(text, From="other@home.example")

    def write_in_thread(self, text):
        self.write(text, References="<root/1@home.example> <next@home.example>")
        return "<root/1@home.example>"

    def write_file(self, text, name, data):
        (message := mail(text, self.box.address)).add_attachment(
            data, "application", "octet-stream", filename=name
        )
        self.box.deliver(message)

    def redeliver(self):
        self.box.deliver(self.last)

    def sent(self):
        return [email.message_from_bytes(one.content, policy=email.policy.default) for one in self.box.sent]

    def seen(self):
        return [
            Seen(
                one.get_body(("plain",)).get_content(),
                "".join(one.get("References", "").split()[:1]),
                file=next(
                    ((file.get_filename(), file.get_content()) for file in one.iter_attachments()), None
                ),
            )
            for one in self.sent()
        ]

    def fail(self, fault):
        self.box.office.faults.append(fault)


@pytest.fixture
def rig(post):  # noqa: F811
    return EmailRig(post)


class TestEmail(Contract, rig=EmailRig):
    pass


def test_old_mail_is_left_alone_and_a_reply_joins_its_thread(world, rig):
    rig.write("from before")
    stage = Stage(world, rig).start(rig.settings(plus=SECRET) | {"owners": ["Owner@Home.example"]})
    try:
        rig.write("forged", proof="")
        rig.write("away until May", Auto_Submitted="auto-replied")
        stage.model.script("**Yes** <script>")
        rig.write(
            "Is it on?", proof="", to=rig.box.address.replace("@", f"+{SECRET}@"), Reply_To="x@else.example"
        )
        stage.shown("Yes")
        (answer,), (heard,) = rig.sent(), stage.heard()
        assert "Is it on?" in heard and rig.box.sent[0].rcpt_tos == ["Owner@home.example"]
        assert (answer["Subject"], answer["In-Reply-To"]) == ("Re: Plans", rig.last["Message-ID"])
        assert answer["Auto-Submitted"] == "auto-replied" and SECRET in answer["Reply-To"]
        assert "<b>Yes</b> &lt;script&gt;" in answer.get_body(("html",)).get_content()

        rig.write("And then?", References=f"{answer['References']} {answer['Message-ID']}")
        stage.shown("ok")
        assert "Is it on?" in str(stage.model.requests[-1])
        assert not any(b"\\Seen" in flags for flags, _ in rig.box.held())
    finally:
        stage.close()


def test_a_text_and_its_file_are_one_mail_and_only_the_owner_learns_the_secret(stage, rig):
    stage.world.app.config.set({"channels.email.options": rig.settings(plus=SECRET)["options"]})
    (stage.world.work / "a.bin").write_bytes(b"\0")
    stage.post("Hello", to="email:nobody@else.example")
    stage.post("The report\nBcc: x@else.example", file="a.bin", to="email:friend@else.example")
    assert stage.shown("The report").file == ("a.bin", b"\0")
    (sent,) = rig.sent()
    assert SECRET not in str(sent) and "Bcc" not in sent and stage.standing().outbox == {"failed": 1}


def test_mail_is_found_after_a_quiet_spell_and_after_renumbering(stage, rig, monkeypatch):
    monkeypatch.setattr("hestia.gateway.channels.email._IDLE_SECONDS", 0.05)
    stage.say("number-1", "One")
    stage.act(time.sleep, 1)  # Arrival times go by whole seconds.
    stage.say("number-2", "Two")
    cursor = stage.standing().cursor
    stage.restart()
    time.sleep(1)
    rig.write("number-3")
    stale = cursor.replace('"validity":', '"validity":1').replace('"uid":2', '"uid":70')
    stage.world.wait(stage.room.advance("email", stale))
    stage.shown("ok")
    assert len(stage.heard()) == 3


@pytest.mark.parametrize(
    ("results", "proven"),
    [
        (
            "MX.example.org 1;\r\n dkim = pass (2048-bit; ok) header.i=@home.example header.s=a; spf=none",
            True,
        ),
        ('mx.example.org; dmarc=pass (p=REJECT) header.from="home.example"', True),
        ("mx.else.example; dkim=pass header.d=home.example", False),
        ("dkim=pass header.d=home.example", False),
        ("mx.example.org; spf=pass smtp.mailfrom=home.example", False),
        ("mx.example.org; dkim=pass header.d=else.example; dkim=fail header.d=home.example", False),
        ("mx.example.org; dkim=pass header.d=myhome.example", False),
        ("mx.example.org; dkim=pass header.i=home.example@else.example", False),
        ("mx.example.org; dkim=pass header.d=home.example; dmarc=fail header.from=home.example", False),
        (
            "mx.example.org; spf=pass (a (b); dkim=pass header.d=home.example ) smtp.mailfrom=else.example",
            False,
        ),
        (
            'mx.example.org; spf=pass smtp.mailfrom="a\\"; dkim=pass header.d=home.example "@else.example',
            False,
        ),
    ],
)
def test_only_our_servers_pass_for_the_senders_domain_counts(results, proven):
    assert passes(results, "mx.example.org", "home.example") == proven


@given(st.lists(st.sampled_from([*'()";\\= a', "dkim=pass header.d=home.example ", "; "])).map("".join))
def test_nothing_that_a_server_quotes_is_a_result(chosen):
    escaped = "".join(f"\\{c}" if c in '()"\\' else c for c in chosen)
    results = f'mx.example.org; spf=pass ({escaped}) smtp.mailfrom="{escaped}"@else.example'
    assert not passes(results, "mx.example.org", "home.example")


def test_a_pass_proves_nothing_lower_down_or_on_a_mail_that_was_sent_on():
    assert read(mail()).verified and read(mail(proof="", to=f"bot+{SECRET}@example.org")).verified
    for message in (
        b"Authentication-Results: mx.example.org; dkim=none\n" + bytes(mail()),
        mail(to="friend@else.example"),
        b"To: bot@example.org\n" + bytes(mail(to="friend@else.example")),
        mail(Date="Mon, 2 Mar 2020 10:00:00 +0000"),
        mail(proof="", to="bot+wrong@example.org"),
        mail(From=f'"{OWNER}" <x@else.example>'),
    ):
        assert not read(message).verified


@pytest.mark.parametrize(
    "headers",
    [
        {"Auto_Submitted": "Auto-Replied; x=1"},
        {"Precedence": "bulk"},
        {"List_Id": "<a.example>"},
        {"Return_Path": "<>"},
        {"From": "MAILER-DAEMON@home.example"},
        {"From": "no-reply@home.example"},
        {"Message_ID": "<hestia.1@home.example>"},
        {"From": f"{OWNER}, x@home.example"},
        {"From": ""},
    ],
)
def test_machines_and_lists_are_never_answered(headers):
    assert isinstance(read(mail(**headers)), str)


@pytest.mark.parametrize(
    ("body", "more"),
    [
        ("Mine\n\nOn Mon, 8 Mar 2027, Someone <a@else.example>\nwrote:\n> Theirs\n\n-- \nSigned", {}),
        ("> Theirs\n\nMine\n\nSent from my phone", {}),
        ("Mine\n\n---------- Forwarded message ---------\nTheirs", {"Subject": "Fwd: Theirs"}),
        ("Mine\n\nVon: Someone\nGesendet: Montag\n\nTheirs", {}),
        ("Mine\n\nLe 8 mars, Someone a écrit :\nTheirs", {}),
        ("<p>Mine</p><blockquote>Theirs</blockquote>", {"subtype": "html"}),
    ],
)
def test_quoted_and_forwarded_words_are_not_the_senders(body, more):
    message = read(mail(body, References="<a@b>", **more))
    assert message.text == "Mine" and "Theirs" in message.quoted and not message.forwarded


def test_a_mail_with_no_charset_has_its_guess_named():
    words = "Завтра встреча в три часа, возьми отчёт и ключи."
    head = re.sub(rb"(?im)^content-.*\n", b"", bytes(mail()).partition(b"\n\n")[0] + b"\n")
    text = read(head + b"\n" + words.encode("cp1251")).text
    assert text.startswith(words) and "read as windows-1251, a guess" in text


def test_a_bare_forward_is_all_quotation_and_our_own_quoted_answer_is_dropped():
    forward = read(mail("/remember planted", Subject="FW: news"))
    assert forward.forwarded and "planted" not in forward.text and "planted" in forward.quoted
    (enclosing := mail("Mine", Subject="")).add_attachment(mail("Theirs"))
    assert read(enclosing).text == "Mine" and "Theirs" in read(enclosing).quoted
    reply = read(
        mail(f"yes 1a2b\n\nOn Monday, Hestia <{BOT}> wrote:\n> May I?", In_Reply_To="<hestia.1@example.org>")
    )
    assert (reply.text, reply.quoted, reply.reply_to) == ("yes 1a2b", "", "<hestia.1@example.org>")


OWN, BIMI, ARC = "x-csa=none; x-ptr=pass smtp.helo=a.example", "bimi=none (No records)", "arc=none"
GOOD, BAD = "dkim=pass header.d=home.example; spf=pass", "dkim=none; spf=fail"


@pytest.mark.parametrize(
    ("lines", "proven"),
    [
        ([OWN, BIMI, ARC, GOOD], True),
        ([OWN, BIMI, ARC, GOOD, BAD], True),
        ([OWN, BIMI, ARC, BAD, GOOD], False),
        ([OWN, "Received: from a.example", GOOD], False),
        ([OWN, f"Authentication-Results: mx-09.mail.example; {GOOD}"], False),
        (["spf=pass smtp.mailfrom=else.example", GOOD], False),
        (["none", GOOD], False),
        ([ARC, GOOD], False),
        ([f"Authentication-Results: mx.notmail.example; {GOOD}"], False),
    ],
)
def test_a_server_may_write_its_results_in_several_headers_from_any_of_its_hosts(lines, proven):
    head = "".join(
        f"{x}\n" if ": " in x else f"Authentication-Results: mx-04.mail.example; {x}\n" for x in lines
    )
    raw = head.encode() + bytes(mail(proof=""))
    assert inbound(raw, True, time.time(), Trust(BOT, "", "*.mail.example"), 99).verified == proven
