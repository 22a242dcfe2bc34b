"""What `forget` costs in a year's home, and how long each kind of upkeep makes a chat's turn wait.

.venv/bin/python -m benchmarks.upkeep [--year FOLDER] [--only NAME]

With --year it works on a copy of a home that `benchmarks.year` has built. CPU is that of a whole command with its
children. The upkeep beside a chat runs in the daemon that also answers the chat.
"""

import argparse
import json
import resource
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import Request, urlopen

from benchmarks import year
from tests.homes import Owner
from tests.scripted import ScriptedModel

UPKEEP: dict[str, tuple[str, dict[str, Any]]] = {
    "audit": ("memory.audit", {}),
    "backup": ("backup", {}),
    "consolidation": ("memory.consolidate", {"days": 30}),
    "indexing": ("recall", {"query": year.RARE, "rebuild": True}),
    "forget": ("forget", {"text": year.COMMON, "only": ["notes", "facts"], "yes": True}),
}


def _cpu(owner: Any, *words: str) -> tuple[float, Any]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = json.loads(owner.spawn(*words, "--json").communicate()[0])
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, result


def forgetting(owner: Any) -> None:
    for name in (year.RARE, year.COMMON):
        seconds, found = min((_cpu(owner, "forget", name) for _ in range(3)), key=lambda pair: pair[0])
        print(f"Preview of {len(found['matches']):,} matches: {seconds:.1f} s of CPU", flush=True)
    seconds, found = _cpu(owner, "forget", year.RARE, "--only", "all", "--yes")
    print(f"Erasing {len(found['matches']):,} matches: {seconds:.1f} s of CPU", flush=True)


def beside_a_chat(owner: Any, names: list[str]) -> None:
    headers = {"Authorization": f"Bearer {owner.json('token', 'create')['token']}"}
    headers["Content-Type"] = "application/json"

    def post(path: str, body: object) -> float:
        began = time.perf_counter()
        with urlopen(Request(owner.url + path, json.dumps(body).encode(), headers)) as answer:
            answer.read()
        return time.perf_counter() - began

    def turn() -> float:
        time.sleep(0.2)
        message = {"role": "user", "content": f"Good morning {time.time()}"}
        return post("/v1/chat/completions", {"model": "hestia", "messages": [message]})

    owner.serve()
    for name in names:
        usual = median([turn() for _ in range(9)])
        with ThreadPoolExecutor(1) as thread:
            action, arguments = UPKEEP[name]
            work, delays = thread.submit(post, f"/api/actions/{action}", arguments), list[float]()
            while not (delays and work.done()):
                delays.append(turn() - usual)
        print(
            f"{name} took {work.result():.1f} s. A turn of {usual:.2f} s waited {median(delays):.2f} s more "
            f"at the median of {len(delays)}, and {max(delays):.2f} s at most",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--year", type=Path)
    parser.add_argument("--only", choices=[*UPKEEP, "cpu"], action="append")
    options = parser.parse_args()
    wanted = options.only or [*UPKEEP, "cpu"]
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as scratch:
        home = options.year / "hestia" if options.year else year.build(Path(scratch, "year"))
        with closing(Owner(Path(scratch), model)) as owner:
            left = shutil.ignore_patterns("config.yaml", ".known", "backups")
            shutil.copytree(home, owner.home, ignore=left, dirs_exist_ok=True)
            owner.spawn("recall", year.RARE).communicate()  # The vault has moved, and is indexed again.
            if "cpu" in wanted:
                forgetting(owner)
            beside_a_chat(owner, [name for name in wanted if name in UPKEEP])


if __name__ == "__main__":
    main()
