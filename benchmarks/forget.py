"""What `forget` costs in a year's home, and what it costs a chat beside it.

.venv/bin/python -m benchmarks.forget [--year FOLDER]

With --year it works on a copy of a home that `benchmarks.year` has built.
CPU is that of a whole command with its children.
"""

import argparse
import json
import resource
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import Request, urlopen

from benchmarks import year
from tests.homes import Owner
from tests.scripted import ScriptedModel


def _cpu(owner: Any, *words: str) -> tuple[float, Any]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = json.loads(owner.spawn(*words, "--json").communicate()[0])
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, result


def _turn(url: str, token: str) -> float:
    body = {"model": "hestia", "messages": [{"role": "user", "content": f"Good morning {time.time()}"}]}
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    began = time.perf_counter()
    with urlopen(Request(f"{url}/v1/chat/completions", json.dumps(body).encode(), headers)):
        return time.perf_counter() - began


def measure(owner: Any) -> None:
    for name in (year.RARE, year.COMMON):
        seconds, found = min((_cpu(owner, "forget", name) for _ in range(3)), key=lambda pair: pair[0])
        print(f"Preview of {len(found['matches']):,} matches: {seconds:.1f} s of CPU", flush=True)
    seconds, found = _cpu(owner, "forget", year.RARE, "--only", "all", "--yes")
    print(f"Erasing {len(found['matches']):,} matches: {seconds:.1f} s of CPU", flush=True)
    token, daemon = owner.json("token", "create")["token"], owner.serve()
    usual = median([_turn(owner.url, token) for _ in range(9)])
    erasing, turns = owner.spawn("forget", year.COMMON, "--only", "notes", "--only", "facts", "--yes"), []
    while erasing.poll() is None:
        turns.append(_turn(owner.url, token))
        time.sleep(0.3)
    daemon.terminate()
    print(
        f"A turn takes {usual:.2f} s. Beside an erasure: {median(turns):.2f} s, and at most {max(turns):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--year", type=Path)
    built = parser.parse_args().year
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as scratch:
        home = built / "hestia" if built else year.build(Path(scratch, "year"))
        with closing(Owner(Path(scratch), model)) as owner:
            shutil.copytree(
                home, owner.home, ignore=shutil.ignore_patterns("config.yaml", ".known"), dirs_exist_ok=True
            )
            owner.spawn("recall", year.RARE).communicate()  # The vault has moved, and is indexed again.
            measure(owner)


if __name__ == "__main__":
    main()
