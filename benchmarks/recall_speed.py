"""How fast recall imports, indexes and searches, beside a plain FTS5 query over the same messages.

    .venv/bin/python -m benchmarks.recall_speed --locomo FOLDER [--messages 50000] [--notes 10000]

The history is LoCoMo's sessions over and over, spread over three years. So every word is as common in it as
in real talk, and no question has a rare word to make it easy. A repeated text is given its vector just once.
"""

import argparse
import asyncio
import math
import re
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

import apsw
import psutil

from benchmarks.recall_data import encoder_folder, locomo, scratch, write_lines
from hestia.agent.invoke import invoke
from hestia.app.actions import Context
from hestia.encoder.files import EDITION
from hestia.store.index.meaning import Meaning
from hestia.store.index.sources import Record
from hestia.store.index.tables import Index
from hestia.store.index.words import COMMON

Message = dict[str, str]


def history(messages: list[Message], count: int) -> Iterator[Message]:
    start, step = datetime(2022, 1, 1, tzinfo=UTC), timedelta(days=3 * 365) / count
    for number, message in enumerate(islice(cycle(messages), count)):
        yield message | {"session": f"s{number // 25}", "time": (start + number * step).isoformat()}


def spread(seconds: list[float]) -> str:
    return f"median {1000 * median(seconds):.0f} ms, 95th percentile {1000 * quantiles(seconds, n=20)[-1]:.0f} ms"


def cpu() -> float:
    """Of this process and the index's."""
    return sum(sum(one.cpu_times()[:2]) for one in (psutil.Process(), *psutil.Process().children()))


async def timed(owner: Context, action: str, **arguments: str) -> float:
    start = time.perf_counter()
    await invoke(owner, action, arguments)
    return time.perf_counter() - start


async def give_vectors(owner: Context) -> None:
    await owner.app.store.search.refresh()
    meaning, made = Meaning(encoder_folder() / EDITION), {}
    encode = meaning.encoder.pieces

    def once(text: str) -> object:
        if (body := text.partition("\n")[2] or text) not in made:  # A passage's first line names its file.
            made[body] = encode(text)
        return made[body]

    meaning.pieces_of, started = cache(once), time.process_time()
    with (
        closing(Record(owner.folder / "hestia.db")) as record,
        closing((index := Index(owner.folder / "index.db")).db),
    ):
        meaning.fill(index, record, math.inf)
    print(f"  {len(made):,} different vectors in {time.process_time() - started:.0f} s of CPU")


def plain_fts5(messages: Iterator[Message], questions: list[str]) -> list[float]:
    db, seconds = apsw.Connection(":memory:"), []
    with db:
        db.execute("CREATE VIRTUAL TABLE t USING fts5 (text, tokenize = porter)")
        db.executemany("INSERT INTO t VALUES (?)", ((message["content"],) for message in messages))
    for question in questions:
        terms = " OR ".join(
            f'"{word}"' for word in re.findall(r"\w+", question.lower()) if word not in COMMON
        )
        start = time.perf_counter()
        db.execute("SELECT rowid FROM t(?) ORDER BY rank LIMIT 10", (terms,)).fetchall()
        seconds.append(time.perf_counter() - start)
    return seconds


async def conversations(messages: list[Message], questions: list[str], count: int) -> None:
    async with scratch() as owner:
        file = write_lines(owner.folder / "in.jsonl", history(messages, count))
        print(f"{count:,} messages: {count / await timed(owner, 'sessions.import', file=file):,.0f} a second")
        await give_vectors(owner)
        await timed(owner, "recall", query="warm up")
        before = cpu()
        ours = [await timed(owner, "recall", query=question) for question in questions]
        print(f"  CPU for a search: {1000 * (cpu() - before) / len(questions):.0f} ms")
        print(
            f"  search: {spread(ours)}; index {(await owner.app.store.search.stats()).bytes / 2**20:.0f} MB"
        )
        await owner.app.store.search.close()
        print(f"  first search of a process: {await timed(owner, 'recall', query=questions[0]):.2f} s")
    plain = plain_fts5(history(messages, count), questions)
    print(f"  plain FTS5: {spread(plain)}; recall takes {median(ours) / median(plain):.1f} times as long")


async def vault(messages: list[Message], questions: list[str], count: int) -> None:
    texts = cycle(message["content"] for message in messages)
    async with scratch() as owner:
        for number in range(count):
            path = owner.folder / "vault" / f"folder {number % 100}" / f"Note {number}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            sections = (f"## Part {part}\n\n" + "\n\n".join(islice(texts, 4)) for part in range(3))
            path.write_text("---\ntags: [sample]\n---\n" + "\n\n".join(sections), encoding="utf-8")
        started = time.perf_counter()
        await owner.app.store.search.refresh()
        print(f"{count:,} notes: words indexed in {time.perf_counter() - started:.0f} s")
        await give_vectors(owner)
        await timed(owner, "recall", query="warm up")
        print(f"  search: {spread([await timed(owner, 'recall', query=question) for question in questions])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, help="the folder of first-five.json")
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--notes", type=int, default=10_000)
    options = parser.parse_args()
    if options.locomo is None or not options.locomo.is_dir():
        print("Skipped: --locomo names no folder of its data.")
        return
    corpora = list(locomo(options.locomo))
    messages = [message for corpus in corpora for message in corpus.messages]
    questions = [question for corpus in corpora for question, _ in corpus.questions][::8]
    if options.messages:
        asyncio.run(conversations(messages, questions, options.messages))
    if options.notes:
        asyncio.run(vault(messages, questions, options.notes))


if __name__ == "__main__":
    main()
