"""A mail that was saved as a file: `.eml`, or Outlook's `.msg`."""

from collections.abc import Iterable, Iterator, Mapping
from email.header import decode_header, make_header
from typing import BinaryIO

from hestia.tools.documents.markup import markdown_of
from hestia.tools.mail.parsing import parse


def eml(file: BinaryIO) -> Iterator[str]:
    mail = parse(file.read().removeprefix(b"\xef\xbb\xbf"))
    people = {"From": mail.sender, "To": mail.to, "Cc": mail.cc}
    headers = {name: ", ".join(map(str, found)) for name, found in people.items()}
    yield from _shown(
        headers | {"Date": mail.date, "Subject": mail.subject},
        mail.text,
        (one.name for one in mail.attachments),
    )
    yield from [f"[{mail.guess}]"] if mail.guess else ()


def msg(file: BinaryIO) -> Iterator[str]:
    from oxmsg import Message

    mail = Message.load(file)
    to = ", ".join(f"{one.name} <{one.email_address}>" for one in mail.recipients if one.email_address)
    text = mail.body or "\n".join(markdown_of(mail.html_body or "")) or "[Its text could not be read.]"
    headers = {
        "From": str(make_header(decode_header(mail.sender or ""))),
        "To": to,
        "Date": mail.sent_date,
        "Subject": mail.subject,
    }
    return _shown(headers, text, (one.file_name or "no name" for one in mail.attachments))


def _shown(headers: Mapping[str, object], text: str, attached: Iterable[str]) -> Iterator[str]:
    yield from (f"{name}: {value}" for name, value in headers.items() if value)
    yield from ("", *text.splitlines())
    yield from (f"[Attached, not read: {name}]" for name in attached)
