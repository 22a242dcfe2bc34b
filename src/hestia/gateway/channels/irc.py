"""IRC. Anyone can take a nick, so a person, and the chat with them, is an account or a listed hostmask."""

import asyncio
import re
from contextlib import closing

import msgspec

from hestia.app.actions import App
from hestia.core.channels import Abilities, ChannelError, Fault, Inbound, Outbound
from hestia.core.ports.store import new_id
from hestia.gateway.channels import Channel, Receiver, Setup
from hestia.gateway.channels.irc_wire import UserMessage, Wire
from hestia.gateway.channels.reading import slashed
from hestia.gateway.channels.waiting import soon

_ROOMS = ("#", "&")
_MOST_LINES = 20
_MOST_NICKS = 300
_STYLES = re.compile(r"\x03(?:\d\d?(?:,\d\d?)?)?|[\x00-\x08\x0b-\x1f]")


class Adapter(Channel):
    # A line holds 512 bytes as it is passed on, with our nick, user and host and the target in front.
    can = Abilities(340, "bytes")

    def __init__(self, setup: Setup, app: App) -> None:
        super().__init__(setup, app)
        values = setup.values
        if not (url := re.fullmatch(r"irc(s?)://([\w.-]+|\[[\w:]+\])(:\d{1,5})?/?", values["url"])):
            raise ChannelError("auth", "Give the server as ircs://HOST or ircs://HOST:PORT.")
        if (values["password"] or values["token"]) and not (url[1] or url[2] in ("localhost", "127.0.0.1")):
            raise ChannelError("auth", "A password is sent only with TLS. Give the server as ircs://HOST.")
        if not re.fullmatch(r"[A-Za-z\[-`{-}][\w\[-`{-}-]{0,26}", values["nick"], re.ASCII):
            raise ChannelError("auth", "A nick is one word of up to 27 letters and digits.")
        if not re.fullmatch(r"[0-2](\.\d+)?", values["pace"]):
            raise ChannelError("auth", "Its pace is the seconds between lines, from 0 to 2.")
        self._masks = dict(map(_mask, values["hostmasks"].replace(",", " ").split()))
        self._wire: Wire | None = None
        self._answers: asyncio.Queue[UserMessage | None] | None = None
        self._asking, self._up = asyncio.Lock(), asyncio.Event()
        self._nicks: dict[str, str] = {}
        """Under which nick each person was last heard. It is where to look, and proves nothing."""
        self._present: set[str] = set()

    async def _open(self, wire: Wire) -> None:
        await wire.open()
        if not (self._masks or "account-tag" in wire.caps):
            text = "This server does not say who is signed in, and anyone can take a nick."
            raise ChannelError("auth", f"{text} List people under `hostmasks`, as NAME=NICK!USER@HOST.")

    async def check(self) -> str:
        with closing(Wire(self.setup.values)) as wire:
            await self._open(wire)
            return wire.nick

    async def listen(self, receiver: Receiver) -> None:
        self._nicks, self._present = msgspec.json.decode(receiver.cursor or "{}", type=dict[str, str]), set()
        with closing(Wire(self.setup.values)) as wire:
            await self._open(wire)
            for room in filter(None, map(str.strip, self.setup.values["rooms"].split(","))):
                await wire.say(f"JOIN {'#' if not room.startswith(_ROOMS) else ''}{room}")
            await wire.say("PING :joined")
            try:
                while True:
                    await self._hear(receiver, wire, await wire.read())
            finally:
                self._wire = None
                self._up.clear()
                if self._answers:
                    self._answers.put_nowait(None)

    async def _hear(self, receiver: Receiver, wire: Wire, said: UserMessage) -> None:
        nick = said.source.partition("!")[0]
        match said.command:
            case "PONG" if said.word(-1) == "joined":
                self._wire = wire
                self._up.set()
                await receiver.connected()
            case "PRIVMSG" if nick != wire.nick and (message := self._inbound(wire, said)):
                if message.verified and not message.group:
                    self._nicks.pop(message.sender, None)
                    self._nicks = dict([*self._nicks.items(), (message.sender, nick)][-_MOST_NICKS:])
                await receiver.take(
                    message, msgspec.json.encode(self._nicks).decode() if not message.group else None
                )
            case "NICK":
                wire.nick = said.word(0) if nick == wire.nick else wire.nick
                self._nicks |= {who: said.word(0) for who, last in self._nicks.items() if last == nick}
                self._present = self._present - {nick.lower()} | {said.word(0).lower()}
            case "353" | "JOIN":
                names = nick if said.command == "JOIN" else said.word(-1)
                self._present |= {name.lstrip("~&@%+").lower() for name in names.split()}
            case "QUIT":
                self._present.discard(nick.lower())
            case code if self._answers and (code.isdigit() or code == "PONG"):
                self._answers.put_nowait(said)

    def _people(self, source: str, account: str) -> list[str]:
        """Who this is, by the strongest proof first."""
        named = [account.lower()] if re.fullmatch(r"[^#&*:/][^:/]*", account) else []
        return named + [who for who, mask in self._masks.items() if mask.fullmatch(source)]

    def _inbound(self, wire: Wire, said: UserMessage) -> Inbound | None:
        target, text, nick = said.word(0).lower(), said.word(1), said.source.partition("!")[0]
        group = target.startswith(_ROOMS)
        if action := re.fullmatch(r"\x01ACTION (.*?)\x01?", text):
            text = f"* {nick} {action[1]}"
        offers_a_file = text.startswith("\x01DCC ")
        if (text.startswith("\x01") and not offers_a_file) or not (group or target == wire.nick.lower()):
            return None  # A request to the client program, or a broadcast.
        name = rf"(?i)(?<![\w/])@?{re.escape(wire.nick)}(?![\w-])"
        named = re.search(name, text := _STYLES.sub("", text))
        text = re.sub(rf"{name}[,:]? *", "", text, count=1) if named and not named.start() else text
        people = self._people(said.source, said.tags.get("account", ""))
        sender = people[0] if people else said.source
        return Inbound(
            said.tags.get("msgid") or new_id(),
            target if group else sender,
            sender,
            "" if offers_a_file else slashed(text) or "Hello",
            nick,
            group=group,
            mentioned=bool(named),
            verified=bool(people),
        )

    async def _ask(self, *lines: str) -> list[UserMessage]:
        """What the server says to these. It answers in order, so its pong shows that it has dealt with them."""
        if (wire := self._wire) is None:
            raise ChannelError("transient", "IRC is not connected.")
        self._answers, token, answers = asyncio.Queue(), new_id(), list[UserMessage]()
        try:
            for line in (*lines, f"PING :{token}"):
                await wire.say(line)
            while said := await self._answers.get():
                if said.word(-1) == token:
                    return answers
                answers.append(said)
            raise ChannelError("transient", "IRC ended the connection.")
        except ChannelError as error:
            raise ChannelError(
                "uncertain" if lines[0].startswith("PRIVMSG") else "transient", str(error)
            ) from None
        finally:
            self._answers = None

    async def _nick_of(self, who: str) -> str:
        """Asked anew for each part, since someone else may hold the nick by now."""
        nick = self._nicks.get(who) or who.removeprefix("host:")
        answers = {said.command: said for said in await self._ask(f"WHOIS {nick}")}
        if user := answers.get("311"):
            account = answers["330"].word(2) if "330" in answers else ""
            if who in self._people(f"{user.word(1)}!{user.word(2)}@{user.word(3)}", account):
                return user.word(1)
        raise ChannelError("transient", f"{who} is not on IRC as {nick}, or is not signed in.")

    async def send(self, part: Outbound) -> str:
        if not re.fullmatch(r"[^\s,\x00-\x1f]{1,50}", chat := part.chat.lower()):
            raise ChannelError("rejected", "An IRC chat is #ROOM, an account, or host:NAME.")
        await soon(self._up, "IRC")
        text, room = _STYLES.sub("", part.text.replace("\t", " ")), chat.startswith(_ROOMS)
        text = re.sub(r"(?<![^\s@(])[\w\[-`{-}-]+", self._unrung, text) if room else text
        lines = [line for line in text.split("\n") if line.strip()]
        lines = lines if len(lines) <= _MOST_LINES else [" ".join(lines)]
        lines = [piece for line in lines for piece in _cut(line, self.can.limit)]
        # One at a time, and a wait for the turn that runs long must not look like a send with no answer.
        try:
            await asyncio.wait_for(self._asking.acquire(), 30)
        except TimeoutError:
            raise ChannelError("wait", "IRC is busy with other chats.") from None
        try:
            target = chat if room else await self._nick_of(chat)
            answers = await self._ask(*(f"PRIVMSG {target} :{line}" for line in lines or ["…"]))
        finally:
            self._asking.release()
        for said in answers:
            if (said.command[0] in "45" or said.command == "716") and said.word(1).lower() == target.lower():
                fault: Fault = "transient" if said.command == "401" and not room else "rejected"
                raise ChannelError(fault, f"IRC answered for {target}: {said.word(-1)}")
        return part.key

    def _unrung(self, word: re.Match[str]) -> str:
        return f"{word[0][0]}\u200b{word[0][1:]}" if word[0].lower() in self._present else word[0]


def _cut(line: str, most: int) -> list[str]:
    head = line.encode()[:most].decode(errors="ignore")
    return [head, *_cut(line[len(head) :], most)] if line else []


def _mask(entry: str) -> tuple[str, re.Pattern[str]]:
    if not (found := re.fullmatch(r"([\w-]+)=([^!@]+![^!@]+@[^!@*?]+)", entry)):
        raise ChannelError("auth", f"Write {entry!r} as NAME=NICK!USER@HOST, with no wildcard in the host.")
    pattern = re.escape(found[2]).replace(r"\*", "[^!@]*").replace(r"\?", "[^!@]")
    return f"host:{found[1].lower()}", re.compile(pattern, re.I | re.A)
