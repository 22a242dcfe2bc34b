"""How often Tool Search puts the right tool among the first five, and what 500 tools cost at start-up.

    .venv/bin/python -m benchmarks.tool_search [--toole FOLDER] [--start-up ROUNDS]

FOLDER holds ToolE (MetaTool, by Huang and others): `tools.json`, and `queries.csv` with Query and Tool.
"""

import argparse
import asyncio
import csv
import json
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.recall_data import encoder_folder
from hestia.agent.tool_matching import best_tools, nearest_tools
from hestia.app.actions import Context
from hestia.app.described import Described
from hestia.config.config import Config
from hestia.lib.home import Home
from hestia.main import open_app
from hestia.tools.mcp import cache
from tests.homes import Owner
from tests.scripted import ScriptedModel


async def _never_called(context: Context, arguments: dict[str, object]) -> None:
    raise AssertionError


async def measure(folder: Path) -> None:
    described = json.loads((folder / "tools.json").read_text("utf-8"))
    tools = [
        Described(f"mcp__toole__{name}", doc, {}, _never_called, (), "") for name, doc in described.items()
    ]
    with (folder / "queries.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    with tempfile.TemporaryDirectory() as home:
        async with open_app(Home(Path(home))) as app:
            context, queries = Context(app, "cli", Path(home)), [row["Query"] for row in rows]
            print(f"{len(rows):,} queries over {len(tools)} tools")
            for title, search in (("Ranked", nearest_tools), ("Only those that fit", best_tools)):
                started = time.perf_counter()
                found = await search(context, tools, queries, 5)
                print(f"{title}, in {(time.perf_counter() - started) / len(rows) * 1000:.1f} ms each")
                names = [[tool.name.removeprefix("mcp__toole__") for tool in some] for some in found]
                for first in (1, 5):
                    right = sum(row["Tool"] in some[:first] for row, some in zip(rows, names, strict=True))
                    print(f"  Among the first {first}: {right / len(rows):.1%}")
                print(f"  None found: {names.count([]) / len(rows):.1%}")


def _add_servers(owner: Owner, servers: int, tools: int) -> None:
    """As they stand after their first use. Each tool takes about 900 characters."""
    home, words = Home(owner.home), "Says which of the plant's gauges is meant, and over what time. "
    config = Config(home, print)
    config.set({f"mcp_servers.service{number}.command": "never-started" for number in range(servers)})
    takes = {"type": "object", "properties": {k: {"type": "string", "description": words} for k in "abcdef"}}
    for number, (name, server) in enumerate(config.settings.mcp_servers.items()):
        listed = tuple(
            cache.Listed(f"gauge_{n}", words * 4, json.dumps(takes)) for n in range(number, tools, servers)
        )
        listing = cache.Listing(cache.identity(server), listed, {})
        cache.write(cache.path_of(cache.folder_of(home), name, "tools"), listing)


def start_up(rounds: int) -> None:
    """A whole `hestia chat -q` against a scripted model. The two homes take turns, and a first round is dropped."""
    with (
        ScriptedModel() as model,
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as other,
        closing(Owner(Path(one), model)) as bare,
        closing(Owner(Path(other), model)) as loaded,
    ):
        _add_servers(loaded, 15, 500)
        times: dict[Owner, list[float]] = {bare: [], loaded: []}
        sizes = {}
        for owner in [bare, loaded] * (rounds + 1):
            started = time.perf_counter()
            owner.ask("hi")
            times[owner].append((time.perf_counter() - started) * 1000)
            request = model.requests[-1]
            sizes[owner] = len(request["messages"][0]["content"]) + len(json.dumps(request["tools"]))
        for owner, name in ((bare, "No servers"), (loaded, "15 servers, 500 tools")):
            kept = times[owner][1:]
            print(
                f"{name}: median {statistics.median(kept):.0f} ms, least {min(kept):.0f} ms, "
                f"prompt {sizes[owner]:,} characters"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--toole", type=Path)
    parser.add_argument("--start-up", type=int, default=15, metavar="ROUNDS", help="0 leaves it out.")
    given = parser.parse_args()
    if given.toole:
        encoder_folder()
        asyncio.run(measure(given.toole))
    if given.start_up:
        start_up(given.start_up)
