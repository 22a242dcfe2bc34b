"""A home after a year of daily use, for any benchmark that needs one.

.venv/bin/python -m benchmarks.year FOLDER [--scale 1] [--no-index]

Scale 1 has 3,000 conversations with long tool results, 300 jobs with 50,000 runs, 5,000 facts, 10,000 linked notes with
front matter, and 500 skills. One conversation and one run are made by the real code against a scripted model, and
their rows are then copied with other words and times. The home is FOLDER/hestia, and its model's address is dead.
"""

import argparse
import json
import os
import random
import subprocess
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import apsw

from benchmarks.heavy import WORDS
from benchmarks.skills import add_skills
from hestia.store import packing
from hestia.store.audit import _hash
from tests.homes import HESTIA, World
from tests.scripted import ScriptedModel, call

RARE, COMMON = "Zanzibar", "Margot"
"""A name that one text in 2,000 holds, and one that one in 50 holds."""
_PROSE = """
the of and to in is that it for on with as was at by this have from or had not but what all were when we there can
which their said if will each about up out them then she many some so these would other into more café don’t — naïve
2026 14:30 12% €40 https://example.org/a%20b
""".split()  # noqa: SIM905
_DAY = 86_400 * 10**6
_BY_SESSION = {
    "sessions": "id",
    "events": "session",
    "tasks": "session",
    "attempts": "session",
    "charges": "session",
}


class _Texts:
    def __init__(self) -> None:
        self.dice = random.Random(0)
        weights = [1 / (rank + 2) for rank in range(len(WORDS))]
        content = self.dice.choices(WORDS, weights, k=500_000)
        words = (word if n % 2 else self.dice.choice(_PROSE) for n, word in enumerate(content))
        self._all = " ".join(word + ("." if n % 14 == 13 else "") for n, word in enumerate(words))

    def line(self, characters: int) -> str:
        start = self._all.index(" ", self.dice.randrange(len(self._all) - 2 * characters - 99)) + 1
        luck = self.dice.random()
        name = f" with {RARE}" if luck < 1 / 2000 else f" with {COMMON}" if luck < 1 / 50 else ""
        return self._all[start : start + characters].rpartition(" ")[0].capitalize() + f"{name}."

    def page(self, characters: int) -> str:
        start = self.dice.randrange(len(self._all) - characters)
        return (
            self.line(200)
            + "\n"
            + self._all[start : start + characters].replace(". the", ".\nThe").replace(". a", ".\nA")
        )


class _Template:
    """The rows that one real session left, to be written again and again."""

    def __init__(self, db: apsw.Connection, session: str) -> None:
        self._db, self._rows = db, dict[str, list[dict[str, Any]]]()
        task = db.execute("SELECT id FROM tasks WHERE session = ?", (session,)).get
        self.ids = [session, *([task] if task else [])]
        tests = {table: (column, session) for table, column in _BY_SESSION.items()}
        tests |= {"occurrences": ("task", task), "inbox": ("task", task), "audit": ("session", session)}
        for table, (column, value) in tests.items():
            info = db.execute("SELECT name, type, pk FROM pragma_table_info(?)", (table,)).fetchall()
            names = [str(name) for name, kind, key in info if not (key and kind == "INTEGER")]
            found = db.execute(f"SELECT {', '.join(names)} FROM {table} WHERE {column} = ?", (value,))
            self._rows[table] = [dict(zip(names, row, strict=True)) for row in found]
        self._began = self._rows["sessions"][0]["created"]

    def write(self, number: int, time: int, words: dict[str, Iterator[str] | str]) -> str:
        """A word that is an iterator is another in each row."""
        ids = {old: f"{old[:-6]}{number:06x}" for old in self.ids}
        for table, rows in self._rows.items():
            for place, row in enumerate(rows):
                new = {name: self._value(value, time, ids | words) for name, value in row.items()}
                if table == "charges":
                    new["id"] = f"{ids[self.ids[0]]}-{place}"
                if table == "inbox":
                    new |= {"read": 1, "announced": 1, "discussed": 1}
                if table == "audit":
                    self._chain(new)
                if new.get("kind") == "tool_result" and len(new["body"]) >= packing.LEAST_CHARS:
                    new |= {"body": "{}", "packed": packing.pack(new["body"])}
                marks = ", ".join("?" * len(new))
                self._db.execute(
                    f"INSERT INTO {table} ({', '.join(new)}) VALUES ({marks})", list(new.values())
                )
        return ids[self.ids[0]]

    def _value(self, value: Any, time: int, words: dict[str, Any]) -> Any:
        if isinstance(value, int) and value > 10**15:
            return value - self._began + time
        for old, new in words.items() if isinstance(value, str) else ():
            if old in value:
                text = new if isinstance(new, str) else next(new)
                value = value.replace(
                    old, json.dumps(text, ensure_ascii=False)[1:-1] if value[0] in "[{" else text
                )
        return value

    def _chain(self, row: dict[str, Any]) -> None:
        last, before = self._db.execute("SELECT id, hash FROM audit ORDER BY id DESC LIMIT 1").get
        row["hash"] = _hash(before, (last + 1, *list(row.values())[:8]), row["seal"])


def _use_once(world: World, model: ScriptedModel, texts: _Texts) -> tuple[str, str]:
    for _ in range(12):
        world.do("memory.add", text=texts.line(70), target="user")
    world.do("memory.add", text=f"{COMMON} is my sister", target="user")
    world.do("facts.add", text="XFACT")
    (world.work / "page.txt").write_text("XPAGE")
    chat = world.chat()
    for turn in range(4):
        model.script(*([call("read_file", path="page.txt")] if turn < 3 else []), "XREPLY")
        chat.tell("XASK")
    model.script("XRESULT")
    job = world.do("cron.create", schedule="daily at 7am", prompt="XPROMPT", name="XNAME")
    world.run_until("2027-03-11T07:01:00+01:00")
    return chat.session.id, job.id


def _fill_database(path: Path, chat: str, job: str, texts: _Texts, scale: float) -> None:
    def lines(characters: int) -> Iterator[str]:
        return iter(lambda: texts.line(characters), None)

    start = int((datetime.now(UTC) - timedelta(days=366)).timestamp() * 10**6)
    with closing(apsw.Connection(str(path))) as db:
        db.execute(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000"
        ).fetchall()
        with db:
            chats = _Template(db, chat)
            runs = _Template(db, db.execute("SELECT session FROM tasks WHERE kind = 'job'").get)
            spec, fact = (
                db.execute("SELECT spec FROM jobs").get,
                json.loads(db.execute("SELECT fact FROM facts").get),
            )
            jobs = [
                {job: f"{n:0{len(job)}x}", "XPROMPT": texts.line(200), "XNAME": f"job {n}"}
                for n in range(max(1, int(300 * scale)))
            ]
            for one in jobs:
                own = (
                    spec.replace(job, one[job])
                    .replace("XPROMPT", one["XPROMPT"])
                    .replace("XNAME", one["XNAME"])
                )
                sql = "INSERT INTO jobs SELECT ?, profile, ?, next, paused, invalid FROM jobs WHERE id = ?"
                db.execute(sql, (one[job], own, job))
            count, facts = int(50_000 * scale), 0
            for number in range(count):
                time = start + number * 365 * _DAY // count
                runs.write(number, time, {**jobs[number % len(jobs)], "XRESULT": texts.line(300)})
                if number * 3 % 50 >= 3:
                    continue
                pages = iter(lambda: texts.page(texts.dice.randrange(4000, 30_000)), None)
                session = chats.write(
                    number, time, {"XASK": lines(120), "XREPLY": lines(500), "XPAGE": pages}
                )
                while facts < number / 10:
                    facts, text = facts + 1, texts.line(70)
                    when = datetime.fromtimestamp(time / 10**6, UTC).isoformat()
                    record = fact | {"text": text, "session": session, "valid_from": when, "confirmed": when}
                    sql = (
                        "INSERT INTO facts (profile, text, valid_from, source, session, dated, fact) VALUES "
                    )
                    db.execute(
                        sql + "('default', ?, ?, 'owner', ?, 0, ?)",
                        (text, time, session, json.dumps(record, ensure_ascii=False)),
                    )
                    keys = [(word, db.last_insert_rowid()) for word in set(text.lower().split())]
                    db.executemany("INSERT INTO fact_keys VALUES (?, ?)", keys)
            db.execute("DELETE FROM jobs WHERE id = ?", (job,))
            db.execute("INSERT OR REPLACE INTO counters SELECT 'default', 'extracted', max(id) FROM events")


def _fill_vault(world: World, texts: _Texts, count: int) -> None:
    for number in range(count):
        links = " ".join(f"[[note-{texts.dice.randrange(count)}]]" for _ in range(3))
        tags = ", ".join(texts.dice.choices(WORDS[:200], k=2))
        top = f"---\ncreated: 2026-{number % 12 + 1:02}-{number % 28 + 1:02}\ntags: [{tags}]\n---\n"
        world.put(
            f"vault/topic-{number % 50}/note-{number}.md",
            f"{top}# Note {number}\n\n{texts.page(1500)}\n\n{links}\n",
        )


def build(folder: Path, scale: float = 1, index: bool = True) -> Path:
    """Returns the home."""
    folder.mkdir(parents=True, exist_ok=True)
    texts = _Texts()
    with ScriptedModel() as model:
        with closing(World(folder, model)) as world:
            chat, job = _use_once(world, model, texts)
        _fill_database(world.home / "hestia.db", chat, job, texts, scale)
        _fill_vault(world, texts, int(10_000 * scale))
        add_skills(world, int(500 * scale))  # type: ignore[arg-type]
    if index:
        environment = os.environ | {"HESTIA_HOME": str(world.home)}
        subprocess.run([*HESTIA, "recall", RARE], env=environment, check=True, stdout=subprocess.DEVNULL)
    return Path(world.home)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--no-index", action="store_true", help="Leave the search index to the first search.")
    options = parser.parse_args()
    print(build(options.folder, options.scale, not options.no_index))


if __name__ == "__main__":
    main()
