"""The gateway under kills and a failing platform, and the time from a message's arrival to the model's request.

    .venv/bin/python -m benchmarks.gateway [--messages 1000 --chats 20 --kills 10]

A real daemon talks to the tests' fake of Telegram and to a scripted model.
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

from hestia.gateway.splitting import REPEAT
from tests.gateway.channels.fake_telegram import FakeTelegram
from tests.homes import Owner, last_of, until
from tests.scripted import ScriptedModel

_TAG = re.compile(r"m\d+-\d+")


def _connect(owner: Any, telegram: Any, chats: list[int]) -> None:
    """Each chat is the owner's alone, and so a conversation of its own with all of its tools."""
    telegram.groups |= set(chats)
    settings = json.dumps({"telegram": telegram.settings(private=chats)})
    owner.run("config", "set", "facts.extract", "false")
    owner.put("config.yaml", f"{owner.text('config.yaml')}channels: {settings}\n")


def storm(owner: Any, messages: int, chat_count: int, kills: int) -> dict[str, int]:
    chats, chance = [-100 - number for number in range(chat_count)], random.Random(1)
    sent = {chat: [f"m{-chat}-{number}" for number in range(messages // chat_count)] for chat in chats}
    owner.model.respond = lambda request: f"re {_TAG.findall(last_of(request))[-1]}"

    def answers(chat: int) -> list[str]:
        """A repeat counts too."""
        texts = (text.removeprefix(REPEAT).strip() for text in telegram.texts(chat))
        return [text[3:] for text in texts if re.fullmatch(r"re m[\d-]+", text)]

    def settled() -> bool:
        (channel,) = owner.json("gateway", "status")["channels"]
        return not (
            telegram.pending
            or channel["arriving"]
            or channel["outbox"].keys() & {"waiting", "sending", "held"}
        )

    with FakeTelegram() as telegram:
        _connect(owner, telegram, chats)
        telegram.fail_share(0.1)
        daemon, turns = owner.serve(), list(zip(*sent.values(), strict=True))
        for part in range(kills):
            # Each kill falls among messages that are arriving, being answered and being sent.
            for turn in turns[part * len(turns) // kills : (part + 1) * len(turns) // kills]:
                for chat, text in zip(chats, turn, strict=True):
                    telegram.write(text, chat)
            time.sleep(chance.uniform(0.3, 2))
            daemon.kill()
            daemon.wait()
            daemon = owner.serve()
        until(lambda: time.sleep(0.5) or settled(), 900)  # type: ignore[func-returns-value]

        logged = [line["content"] for line in owner.json("sessions", "export") if line["role"] == "user"]
        arrived = Counter(tag for chat in chats for tag in answers(chat))
        texts = [text for chat in chats for text in telegram.texts(chat)]
        unmarked = Counter(text for text in texts if text.startswith("re m"))
        missing = {tag for tags in sent.values() for tag in tags} - arrived.keys()
        return {
            "Messages": sum(map(len, sent.values())),
            "Chats in which each was handled once and in order": sum(
                [text for text in logged if text.startswith(f"m{-chat}-")] == sent[chat] for chat in chats
            ),
            "Chats whose answers came in order": sum(
                list(dict.fromkeys(answers(chat))) == sent[chat] for chat in chats
            ),
            "Answers delivered": len(arrived),
            "Answers that did not arrive": len(missing),
            "Answers delivered twice with no mark": sum(count > 1 for count in unmarked.values()),
            "Repeats, marked as such": sum(text.startswith(REPEAT) for text in texts),
        }


def latency(owner: Any, count: int = 40) -> dict[str, float]:
    asked: list[float] = []
    owner.model.respond = lambda request: asked.append(time.perf_counter()) or "ok"  # type: ignore[func-returns-value]
    with FakeTelegram() as telegram:
        _connect(owner, telegram, [])
        owner.serve()
        delays = []
        for number in range(count + 1):
            began = time.perf_counter()
            telegram.write(f"hello {number}")
            until(lambda number=number: len(asked) > number)
            delays.append((asked[number] - began) * 1000)
            time.sleep(0.2)
    return {
        "Arrival to the model's request, median ms": round(median(delays[1:]), 1),
        "The slowest": round(max(delays[1:]), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("messages", 1000), ("chats", 20), ("kills", 10)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    for measure in (latency, lambda owner: storm(owner, options.messages, options.chats, options.kills)):
        with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
            owner = Owner(Path(folder), model)
            try:
                figures = measure(owner)
            finally:
                owner.close()
        print("\n".join(f"{name}: {value:,}" for name, value in figures.items()), flush=True)
    if figures["Answers that did not arrive"] or figures["Answers delivered twice with no mark"]:
        raise SystemExit("Each answer must arrive, and a second copy must be marked.")


if __name__ == "__main__":
    main()
