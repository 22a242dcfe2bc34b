"""Reads a mail for the email channel: who really sent it, whether a machine did, and which words are the sender's.

It runs in a child process, because anyone can send a mail, and one may be made to take long or much memory.
"""

import base64
import hashlib
import hmac
import re
from email.message import Message
from email.parser import BytesHeaderParser
from itertools import dropwhile, takewhile
from typing import Any
from urllib.parse import quote

from msgspec import Struct, convert

from hestia.core.channels import Attachment, Inbound
from hestia.lib.child_server import serve
from hestia.lib.errors import Refused
from hestia.lib.text import clip
from hestia.tools.mail.addresses import plain_address
from hestia.tools.mail.composing import is_ours
from hestia.tools.mail.parsing import ID, Mail, parse

_OLDEST_SECONDS = 7 * 86400
_MOST_CHARS = 100_000
_RESULTS = "authentication-results"
_MACHINES = r"(?i)(mailer-daemon|postmaster|.*no[._-]?reply.*|.*do[._-]?not[._-]?reply.*|bounces?([+-].*)?)@"
_LISTS = ("List-Id", "List-Unsubscribe", "List-Post", "X-Autoreply", "X-Autorespond", "X-Failed-Recipients")
_FORWARD = r"(?i)\s*(fwd?|wg|tr|rv|enc|vs|vb|i|doorst|转发|轉寄|転送)\s*[:：]"
_FOREIGN = re.compile(
    r"(?im)^(?:\[(?:Enclosed|Quoted)\]$|-{2,} ?[^\W\d][^\n]{3,60}? ?-{2,} *$|_{20,} *$|Begin forwarded message:"
    r"|\*?(?:From|Von|De|Da|Van|Från|Fra|Od|От|发件人|差出人) ?[:：]\*? ?[^\n]+\n\*?[^\W\d][\w -]{0,20} ?[:：])"
)
"""All that follows one of these is someone else's."""
_WROTE = re.compile(
    r"(?im)^(?!>)(?:(?:On|Am|Le|El|Il|Op|Em) [^\n]{0,200}(?:\n[^\n]{0,200})??"
    r"\b(?:wrote|schrieb|a écrit|escribió|ha scritto|schreef|escreveu)\b[^\n]{0,200}"
    r"|[^\n]{0,200}<[^\s<>]{1,64}@[^\s<>]{1,200}>[^\n]{0,40})[:：] *$"
)
_SIGNATURE = r"(?ms)^-- $.*|^(Sent from my|Get Outlook for) [^\n]{1,40}\s*\Z"


class Trust(Struct, frozen=True):
    address: str
    plus: str
    """The secret address, if there is one."""
    authserv_id: str


def read(raw: str, whole: bool, arrived: float, trust: Any, most: int) -> Inbound | str:
    """The message, or why the mail is left alone."""
    try:
        return inbound(base64.b64decode(raw), whole, arrived, convert(trust, Trust), most)
    except Exception as error:  # noqa: BLE001 - One unreadable mail must not hold up those behind it.
        return f"it cannot be read ({type(error).__name__})"


def inbound(raw: bytes, whole: bool, arrived: float, trust: Trust, most: int) -> Inbound | str:
    top = re.split(rb"\r?\n\r?\n", raw[:_MOST_CHARS], maxsplit=1)[0]
    head, mail = BytesHeaderParser().parsebytes(top), parse(top)
    try:
        (author,) = mail.sender
        sender = plain_address(author.address).lower()
    except (ValueError, Refused):
        return "it has no single sender"
    if is_ours(mail) or _is_automatic(head, sender):
        return "a machine or a list sent it"
    # A signature covers one of each header, so a second may have been added since.
    doubled = any(len(head.get_all(name, ())) > 1 for name in ("From", "To", "Subject", "Date", "Message-ID"))
    proven = _has_secret(mail, trust) or _is_vouched_for(head, mail, sender, arrived, trust)
    if doubled or len(top) == _MOST_CHARS or not proven:
        return Inbound("", sender, sender, verified=False)
    return _message(raw=raw, head=head, sender=sender, whole=whole, trust=trust, most=most)


def _message(raw: bytes, head: Message, sender: str, whole: bool, trust: Trust, most: int) -> Inbound:
    mail = parse(raw)
    answers = "".join(ID.findall(str(head.get("In-Reply-To", "")))[:1])
    text, quoted = _words(mail, trust.address, answers.startswith("<hestia."))
    files = [
        Attachment(one.name, one.media_type, len(one.data), data=one.data if len(one.data) <= most else b"")
        for one in mail.attachments[:20]
        if whole and not one.media_type.endswith("-signature")
    ]
    if mail.guess and (quoted or not text.startswith("/")):  # In a command it would be an argument.
        text, quoted = (text, f"{quoted}\n[{mail.guess}]") if quoted else (f"{text}\n\n[{mail.guess}]", "")
    root = (*mail.references, mail.message_id)[0]
    return Inbound(
        id=hashlib.sha256(f"{sender} {mail.message_id}".encode() if mail.message_id else raw).hexdigest(),
        chat=sender,
        sender=sender,
        text=clip(text or ("(Passed on without a comment.)" if quoted else ""), _MOST_CHARS)
        + ("" if whole else "\n\n[The mail is too large, so its files were not taken.]"),
        name=mail.sender[0].name,
        thread=quote(root.strip("<>"), safe="@"),
        forwarded=bool(quoted and not text),
        reply_to=answers,
        quoted=clip(quoted, _MOST_CHARS),
        attachments=tuple(files),
        extra={"subject": mail.subject, "message_id": mail.message_id},
    )


def _is_automatic(head: Message, sender: str) -> bool:
    """RFC 3834, and the older habits that it lists."""

    def word(name: str) -> str:
        return re.split(r"[;(]", str(head.get(name, "")))[0].strip().lower()

    return (
        word("Auto-Submitted") not in ("", "no")
        or word("Precedence") in ("bulk", "list", "junk", "auto_reply")
        or word("Return-Path") == "<>"
        or word("Content-Type") == "multipart/report"
        or any(name in head for name in _LISTS)
        or bool(re.match(_MACHINES, sender))
    )


def _has_secret(mail: Mail, trust: Trust) -> bool:
    wanted = trust.plus.lower().encode()
    return bool(wanted) and any(hmac.compare_digest(one.address.lower().encode(), wanted) for one in mail.to)


def _is_vouched_for(head: Message, mail: Mail, sender: str, arrived: float, trust: Trust) -> bool:
    """Whoever has a signed mail can send it on unchanged, so it must also be recent and written to us."""
    to_us = trust.address.lower() in (one.address.lower() for one in mail.to)
    recent = not mail.date or arrived - mail.date.timestamp() < _OLDEST_SECONDS
    return to_us and recent and passes(_verdict(head), trust.authserv_id, sender.rpartition("@")[2])


def _verdict(head: Message) -> str:
    """The Authentication-Results header that counts: the topmost, since a sender can write any that is lower.

    Fastmail writes several in a row. It opens with checks of its own, and always ends with the one on DKIM and SPF.
    """
    lines = list(dropwhile(lambda line: line[0].lower() != _RESULTS, head.items()))
    run = [str(value) for _, value in takewhile(lambda line: line[0].lower() == _RESULTS, lines)] or [""]
    server, methods = _methods(run[0])
    if not (methods and all(method.startswith("x-") for method in methods)):
        return run[0]
    for results in run[1:]:
        by, methods = _methods(results)
        if by != server:
            break
        if not (methods and all(one in ("bimi", "arc") or one.startswith("x-") for one in methods)):
            return results
    return ""


def _methods(results: str) -> tuple[str, list[str]]:
    server, *clauses = _bare(results).lower().split(";")
    return server.strip(), [clause.partition("=")[0].strip() for clause in clauses if clause.strip()]


def passes(results: str, authserv_id: str, domain: str) -> bool:
    """Whether an Authentication-Results header (RFC 8601) is this server's, and has a pass for this very domain."""
    server, *clauses = _bare(results).lower().split(";")
    host, wanted = "".join(server.split()[:1]), authserv_id.lower()
    if not wanted or not (host.endswith(wanted[1:]) if wanted.startswith("*.") else host == wanted):
        return False
    passed = False
    for clause in clauses:
        pairs = [word.partition("=")[::2] for word in re.sub(r"\s*=\s*", "=", clause).split()]
        (method, result), said = pairs[0] if pairs else ("", ""), dict(reversed(pairs))
        signer = said.get("header.d") or said.get("header.i", "").rpartition("@")[2]
        if method == "dmarc" and result == "fail":
            return False
        passed |= (
            result == "pass" and {"dkim": signer, "dmarc": said.get("header.from")}.get(method) == domain
        )
    return passed


def _bare(header: str) -> str:
    """Without comments and quoted strings, in which a server repeats what the sender chose."""
    kept, depth, quoting = "", 0, False
    for token in re.findall(r"(?s)\\.|.", re.sub(r'(?<==)"([\w.@-]+)"(?=[\s;]|$)', r"\1", header[:20_000])):
        if token == '"' and not depth:
            quoting, kept = not quoting, kept + "?"
        elif token in "()" and not quoting:
            depth, kept = depth + (1 if token == "(" else -1), kept + " "
            if depth < 0:
                return ""
        elif not (depth or quoting):
            kept += token
    return "" if depth or quoting else kept


def _words(mail: Mail, us: str, answers_us: bool) -> tuple[str, str]:
    """The sender's own words, and those of others. In doubt, they are another's."""
    text, forward = mail.text[: 4 * _MOST_CHARS], re.match(_FORWARD, mail.subject)
    wrote = _WROTE.search(text)
    # Below "… wrote:", a sender may answer between marked lines. Without marks, it is all quotation.
    marked = wrote and text[wrote.end() :].lstrip().startswith(">")
    cut = min(
        (one.start() for one in (_FOREIGN.search(text), None if marked else wrote) if one), default=len(text)
    )
    top = text[: wrote.start()] + text[wrote.end() : cut] if wrote and wrote.end() <= cut else text[:cut]
    own = "\n".join(line for line in top.split("\n") if not line.startswith(">"))
    quoted = "\n".join([*(line for line in top.split("\n") if line.startswith(">")), text[cut:]]).strip()
    if forward:
        own, quoted = (own, quoted) if quoted else ("", own)
        return re.sub(_SIGNATURE, "", own).strip(), f"Subject: {mail.subject}\n{quoted}".strip()
    # The conversation has its own last answer, and quoting that would mark it as having read outside text.
    begins = min(wrote.start() if wrote else cut, cut)
    ours = re.search(re.escape(us).replace("@", r"(\+\w+)?@"), text[begins : begins + 300], re.I)
    if answers_us and ours and not re.search(r"(?m)^>", text[:begins]) and "[Enclosed]" not in text:
        quoted = ""
    own = re.sub(_SIGNATURE, "", own).strip()
    if mail.subject and not mail.references and not own.startswith("/"):
        own = f"{own}\n\n(Subject: {mail.subject})" if own else mail.subject
    return own, quoted


if __name__ == "__main__":
    serve(read)
