"""Reads the two public sets of conversations as lines for `sessions import`, with their questions."""

import json
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hestia.app.actions import Context
from hestia.encoder.files import ready
from hestia.lib.home import Home
from hestia.main import open_app


@dataclass
class Corpus:
    messages: list[dict[str, str]]
    questions: list[tuple[str, set[str]]]
    """Each with the refs of its evidence."""


def locomo(folder: Path) -> Iterator[Corpus]:
    for sample in json.loads((folder / "first-five.json").read_bytes()):
        talk, messages = sample["conversation"], []
        for session in (key for key in talk if re.fullmatch(r"session_\d+", key)):
            time = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(
                tzinfo=UTC
            )
            messages += [
                {
                    "session": session,
                    "role": "user" if turn["speaker"] == talk["speaker_a"] else "assistant",
                    "content": f"{turn['text']} {turn.get('blip_caption', '')}".strip(),
                    "time": time.isoformat(),
                    "name": turn["speaker"],
                    "ref": turn["dia_id"],
                }
                for turn in talk[session]
            ]
        asked = [question for question in sample["qa"] if question["category"] <= 4]
        evidence = (set(re.findall(r"D\d+:\d+", " ".join(question["evidence"]))) for question in asked)
        yield Corpus(
            messages, [(q["question"], refs) for q, refs in zip(asked, evidence, strict=True) if refs]
        )


def beam(folder: Path) -> Iterator[Corpus]:
    for chat in (folder / str(number) for number in range(1, 11)):
        messages, time = [], datetime(2024, 1, 1, tzinfo=UTC)
        for batch in json.loads((chat / "chat.json").read_bytes()):
            for message in (message for turn in batch["turns"] for message in turn):
                if message.get("time_anchor"):
                    time = datetime.strptime(message["time_anchor"], "%B-%d-%Y").replace(tzinfo=UTC)
                messages.append(
                    {
                        "session": f"batch-{batch['batch_number']}",
                        "role": message["role"],
                        "content": re.sub(r"\s*->->\s*\S*", "", message["content"]),
                        "time": time.isoformat(),
                        "ref": str(message["id"]),
                    }
                )
        kinds = json.loads((chat / "probing_questions" / "probing_questions.json").read_bytes())
        asked = [
            (q["question"], set(_ids(q.get("source_chat_ids")))) for kind in kinds.values() for q in kind
        ]
        yield Corpus(messages, [(question, refs) for question, refs in asked if refs])


def _ids(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _ids(item)
    elif value is not None:
        yield str(value)


def write_lines(path: Path, messages: Iterable[dict[str, str]]) -> str:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(message) + "\n" for message in messages)
    return str(path)


def encoder_folder() -> Path:
    """Stops a benchmark that would otherwise measure words alone, unnoticed."""
    if not (folder := ready()):
        raise SystemExit(
            "The encoder is not there. Run `hestia memory index`, or set HESTIA_ENCODER to .venv/encoder."
        )
    return folder.parent


@asynccontextmanager
async def scratch() -> AsyncIterator[Context]:
    """The owner of an empty home."""
    with TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text("timezone: UTC\n")
        async with open_app(Home(Path(folder).resolve())) as app:
            yield Context(app, "cli", Path(folder))
