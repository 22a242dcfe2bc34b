"""What `forget` says. After an erasure it never repeats what went."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from hestia.core.ports.erasure import PROFILES, Match, Trace
from hestia.lib.errors import Refused
from hestia.lib.text import shorten

SHOWN_IN_A_LAYER = 15
_ENTRY_CHARS = 400
_FATES = {"delete": "all of it goes", "rename": "the words leave its name"}


class Forgetting(Struct, frozen=True, kw_only=True):
    erased: bool
    matches: list[Match]
    """Every match. After an erasure, those that went."""
    chosen: list[str]
    """The ids of those that go, or went."""
    kept: list[Match] = []
    """After an erasure, the matches that stay."""
    remaining: list[Trace]
    """Code, other profiles and whatever else holds the text and is never changed."""
    provider: str = ""
    """What an outside memory is told, and what it can do."""
    whole_phrase: bool = False
    """It may be a full name, whose parts also stand alone."""
    backups: int = 0
    """How many of Hestia's own are cleaned too."""
    pages: bool = False
    """Whether there are memory pages, whose lines go with their sources."""
    every: bool = False
    """Whether a long list is shown whole."""

    def as_shown(self) -> dict[str, list[str]]:
        """The arguments that erase just what this preview shows."""
        if not self.chosen:
            raise Refused(
                "No match is certain. Add --dry-run to see their ids, and then name those that are meant with --only."
                if self.matches
                else "Nothing that can be erased holds those words."
            )
        return {"only": self.chosen}


def listed(result: Forgetting) -> tuple[list[Match], list[Match]]:
    chosen = set(result.chosen)
    return [m for m in result.matches if m.id in chosen], [m for m in result.matches if m.id not in chosen]


def _line(match: Match) -> str:
    copies = "with its copies" if match.count > 1 else ""
    remarks = "; ".join(filter(None, (match.place, match.why, _FATES.get(match.fate), copies)))
    return f"{match.layer}: {shorten(match.text, _ENTRY_CHARS)} ({remarks})"


def _lines(matches: list[Match], every: bool, numbers: dict[str, int]) -> Iterator[str]:
    counts = Counter[str]()
    for match in matches:
        counts[match.layer] += 1
        if every or counts[match.layer] <= SHOWN_IN_A_LAYER:
            yield f"  {numbers.get(match.id, match.id):>3}  {_line(match)}"
    for layer, count in counts.items():
        if not every and count > SHOWN_IN_A_LAYER:
            yield f"  And {count - SHOWN_IN_A_LAYER:,} more in {layer}, which --all lists."


def _left(trace: Trace) -> str:
    if trace.layer == PROFILES:
        return f"  The profile {trace.place}. Run the same command with `hestia -p {trace.place}`."
    return f"  {trace.layer}: {trace.place}: {trace.why}"


def show(result: Forgetting, numbered: bool = False) -> str:
    going, staying = listed(result)
    numbers = {one.id: n for n, one in enumerate(going + staying, 1)} if numbered else {}
    lines = []
    if result.erased and going:
        counts = Counter(one.layer for one in going)
        lines.append(
            f"Erased, with every copy: {', '.join(f'{n:,} in {layer}' for layer, n in counts.items())}."
        )
    elif going:
        lines += [
            "This would be erased, each entry whole and with its copies:",
            *_lines(going, result.every, numbers),
        ]
    elif staying or result.kept:
        lines.append(
            "Nothing was erased, since no match is certain." if result.erased else "No match is certain."
        )
    else:
        lines.append(
            "Nothing that can be erased holds that." if result.remaining else "Nothing in memory holds that."
        )
    if result.pages and going and not result.erased:
        lines.append("The lines of memory pages that cite any of it would go too.")
    if result.backups and going and not result.erased:
        lines.append(f"It would go from Hestia's {result.backups} backup(s) too.")
    if staying := result.kept if result.erased else staying:
        lines += ["These stay, unless you pick them:", *_lines(staying, result.every, numbers)]
    if result.whole_phrase:
        lines.append(
            "An entry with only one of the words, such as a first name, needs a forget of that word."
        )
    lines += [result.provider] if result.provider else []
    if result.remaining:
        most = len(result.remaining) if result.every else 3 * SHOWN_IN_A_LAYER
        lines += [
            "These hold it too, or may, and are left as they are:",
            *map(_left, result.remaining[:most]),
        ]
        if more := len(result.remaining[most:]):
            lines.append(f"  And {more:,} more, which --all lists.")
    if numbered:
        return "\n".join(lines)
    if going and not result.erased:
        lines.append("Nothing has been erased. Add --yes to erase it for good, or pick with --only ID….")
    elif staying:
        lines.append("To pick, give the same command with --only ID… and --yes.")
    return "\n".join(lines)
