"""How often the memory that a message needs travels with it, and how often an idle message brings anything.

    .venv/bin/python -m benchmarks.travel [--held-out] [--warm]

A home holds 1,100 items, dealt in turn to the notes, the facts and the vault. Each message is a new
`hestia chat -q` against a scripted model, so the encoder starts cold. It needs `hestia memory index` to have run once.
"""

import argparse
import asyncio
import random
import resource
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import travel_data
from benchmarks.recall_data import encoder_folder
from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.lib.home import Home
from hestia.main import open_app
from tests.homes import Owner, last_of
from tests.scripted import ScriptedModel

IN_THE_PROMPT = 60
"""The newest notes, among which no needed item is put."""


async def fill(owner: Owner) -> None:
    others = travel_data.others()
    random.Random(1).shuffle(others)
    needed = [item for held_out in (False, True) for item, _ in travel_data.pairs(held_out)]
    items = needed + others[IN_THE_PROMPT:]
    owner.put("memories/USER.md", "".join(f"- {item}\n" for item in items[0::3] + others[:IN_THE_PROMPT]))
    for number, item in enumerate(items[2::3]):
        owner.put(f"vault/Note {number}.md", item)
    async with open_app(Home(owner.home)) as app:
        context = Context(app, "cli", owner.work)
        for item in items[1::3]:
            await invoke(context, "facts.add", {"text": item})
        await invoke(context, "memory.index", {})


async def warm(owner: Owner, messages: list[str]) -> list[str]:
    async with open_app(Home(owner.home)) as app:
        context = Context(app, "model", owner.work)
        sent = [
            [await provider(context, text) for provider in app.context_providers]
            for text in messages[:3] + messages
        ]
    return ["\n".join(filter(None, parts)) for parts in sent[3:]]


def cold(owner: Owner, messages: list[str]) -> list[str]:
    sent, seconds, before = [], [], resource.getrusage(resource.RUSAGE_CHILDREN)
    for message in messages:
        started = time.perf_counter()
        owner.ask(message)
        seconds.append(time.perf_counter() - started)
        sent.append(last_of(owner.model.requests[-1]).replace(message, "").partition("]")[2].strip())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"A whole command: median {statistics.median(seconds):.2f} s, and {cpu / len(messages):.2f} s of CPU"
    )
    return sent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--held-out", action="store_true", help="Ask the third that was set aside.")
    parser.add_argument("--warm", action="store_true", help="Ask in one process, which is quicker.")
    given = parser.parse_args()
    pairs, idle = travel_data.pairs(given.held_out), travel_data.idle(given.held_out)
    messages = [message for _, message in pairs] + idle
    with (
        ScriptedModel() as model,
        tempfile.TemporaryDirectory() as folder,
        closing(Owner(Path(folder), model)) as owner,
    ):
        owner.env["HESTIA_ENCODER"] = str(encoder_folder())
        asyncio.run(fill(owner))
        sent = asyncio.run(warm(owner, messages)) if given.warm else cold(owner, messages)
    came = sum(item in text for (item, _), text in zip(pairs, sent, strict=False))
    brought = sum(map(bool, sent[len(pairs) :]))
    lines = statistics.mean(text.count("\n- ") for text in sent[: len(pairs)])
    print(
        f"The item travelled with {came} of {len(pairs)} messages ({came / len(pairs):.0%}), in {lines:.1f} lines"
    )
    print(f"Something travelled with {brought} of {len(idle)} idle messages ({brought / len(idle):.0%})")


if __name__ == "__main__":
    main()
