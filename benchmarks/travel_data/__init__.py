"""The stored items and the messages of `benchmarks.travel`. All of them are model-written and model-labelled."""

from itertools import cycle
from pathlib import Path

_NAMES = (
    "Tom Priya Hannah Marcus Niamh Oliver Grace Dev Fiona Callum Ruth Imran Beth",
    "Lucía Javier Marta Íñigo Rocío Sergio Elena Nacho Pilar Diego Nuria Raúl Inés",
    "Katrin Jürgen Svenja Murat Birgit Lars Heike Florian Ute Matthias Nele Uwe Sabine",
    "Camille Thibault Inès Karim Margaux Benoît Sophie Yann Élodie Hugo Nadia Rémi Agathe",
    "王磊 李娜 张伟 刘洋 陈静 赵敏 孙浩 周婷 吴刚 郑丽 冯涛 何芳 高翔",
)


def _lines(name: str) -> list[str]:
    lines = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def _part(name: str, held_out: bool) -> list[str]:
    return [line for number, line in enumerate(_lines(name)) if (number % 3 == 2) == held_out]


def pairs(held_out: bool) -> list[tuple[str, str]]:
    """Each stored item, with the message that needs it."""
    return [(item, message) for item, message in (line.split(" | ") for line in _part("pairs", held_out))]


def idle(held_out: bool) -> list[str]:
    return _part("idle", held_out)


def others() -> list[str]:
    names, found = [cycle(some.split()) for some in _NAMES], []
    for number, line in enumerate(_lines("others")):
        frame, things = line.split(" | ")
        found += [
            frame.format(thing).replace("NAME", next(names[number // 20])) for thing in things.split("; ")
        ]
    return found
