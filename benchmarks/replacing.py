"""How well a model tells a claim that replaces a fact from one that adds to it.

    .venv/bin/python -m benchmarks.replacing HOME [--pairs FILE]

Each pair is saved with `facts add` and read by the daemon's own job, with the model of the Hestia home HOME. The
facts go to a scratch home, so HOME's own stay as they are. The pairs in `replacing.tsv` are model-labelled.
"""

import argparse
import asyncio
import csv
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from hestia.agent.invoke import invoke
from hestia.app.actions import App, Context
from hestia.lib.home import Home
from hestia.main import open_app
from hestia.memory.facts.reconciling import reconcile_facts


class Pair(NamedTuple):
    language: str
    old: str
    new: str
    replaces: bool


async def play(source: App, pairs: Sequence[Pair]) -> list[bool]:
    """Whether each pair's first claim was ended."""
    ended = []
    for pair in pairs:
        with tempfile.TemporaryDirectory() as folder:
            async with open_app(Home(Path(folder))) as scratch:
                await scratch.config.set_async(
                    {"facts.extract_after_minutes": 0, "auxiliary.facts": _reference(source)}
                )
                app = replace(scratch, models=source.models)
                for text in (pair.old, pair.new):
                    await invoke(Context(app, "cli", Path(folder)), "facts.add", {"text": text})
                await reconcile_facts(app)
                ended.append(not (await app.store.facts.all())[0].held_at(None))
        if ended[-1] != pair.replaces:
            print(
                f"{'ENDED ' if ended[-1] else 'missed'} {pair.language}  {pair.old}  /  {pair.new}",
                flush=True,
            )
    return ended


def _reference(app: App) -> str | None:
    return app.config.settings.auxiliary.facts or app.config.settings.auxiliary.default


async def measure(home: Path, file: Path) -> None:
    with file.open(encoding="utf-8", newline="") as rows:
        pairs = [
            Pair(row["language"], row["old"], row["new"], row["label"] == "replaces")
            for row in csv.DictReader(rows, delimiter="\t")
        ]
    async with open_app(Home(home)) as app:
        if not app.models.is_chosen():
            raise SystemExit(f"{home} has no model. Choose one with `hestia setup`.")
        model = await app.models.get(_reference(app), lambda _: None)
        print(
            f"{model.name}, {'tiny, so never asked' if model.tiny else 'small' if model.small else 'large'}"
        )
        began = time.monotonic()
        ended = await play(app, pairs)
    for label, replaces in (("True facts ended", False), ("Replacements found", True)):
        own = [was for pair, was in zip(pairs, ended, strict=True) if pair.replaces == replaces]
        print(f"{label}: {sum(own)} of {len(own)}")
    print(f"{(time.monotonic() - began) / len(pairs):.1f} s a pair")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--pairs", type=Path, default=Path(__file__).with_suffix(".tsv"))
    given = parser.parse_args()
    asyncio.run(measure(given.home.expanduser().resolve(), given.pairs))
