"""Evidence recall at 10, through `sessions import` and `recall --queries`. No language model takes part.

    .venv/bin/python -m benchmarks.recall --locomo FOLDER --beam FOLDER

docs/recall.md says where the data comes from.
"""

import argparse
import asyncio
import os
from pathlib import Path
from statistics import mean

from benchmarks.recall_data import Corpus, beam, encoder_folder, locomo, scratch, write_lines
from hestia.agent.invoke import invoke


async def measure(corpus: Corpus) -> list[tuple[float, int]]:
    """For each question, the share of its evidence that was found, and how many messages that is of."""
    async with scratch() as owner:
        await invoke(
            owner, "sessions.import", {"file": write_lines(owner.folder / "in.jsonl", corpus.messages)}
        )
        lines = (" ".join(question.split()) for question, _ in corpus.questions)
        (owner.folder / "queries.txt").write_text("\n".join(lines), encoding="utf-8")
        answers = await invoke(owner, "recall", {"queries": "queries.txt", "limit": 10})
    return [
        (len(evidence & {hit.ref for hit in hits}) / len(evidence), len(evidence))
        for (_, evidence), hits in zip(corpus.questions, answers, strict=True)
    ]


def report(name: str, results: list[list[tuple[float, int]]]) -> None:
    everything, half = [result for corpus in results for result in corpus], (len(results) + 1) // 2
    groups = {
        "all": everything,
        f"conversations 1 to {half}": [result for corpus in results[:half] for result in corpus],
        f"conversations {half + 1} to {len(results)}": [r for corpus in results[half:] for r in corpus],
        "one message of evidence": [result for result in everything if result[1] == 1],
        "several messages": [result for result in everything if result[1] > 1],
    }
    for group, some in groups.items():
        print(f"{name:7} {group:24} {100 * mean(share for share, _ in some):5.1f}  ({len(some)} questions)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, help="the folder of first-five.json")
    parser.add_argument("--beam", type=Path, help="the folder of chats 1 to 10 of BEAM's chats/100K")
    parser.add_argument("--words", action="store_true", help="measure without the encoder")
    options = parser.parse_args()
    os.environ["HESTIA_ENCODER"] = "off" if options.words else str(encoder_folder())
    for name, folder, read in (("LoCoMo", options.locomo, locomo), ("BEAM", options.beam, beam)):
        if folder is None or not folder.is_dir():
            print(f"{name} is skipped: --{name.lower()} names no folder of its data.")
        else:
            report(name, [asyncio.run(measure(corpus)) for corpus in read(folder)])


if __name__ == "__main__":
    main()
