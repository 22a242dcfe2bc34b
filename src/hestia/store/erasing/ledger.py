"""Sorts what a search has found into entries, each with its copies."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from msgspec import Struct, field

from hestia.core.ports.erasure import DOUBTS, Doubt, Fate, Match
from hestia.store.erasing.passages import Passage, digest, key_of

_LAYERS = ("notes", "identity", "facts", "jobs", "lessons", "skills", "vault", "calendar", "conversations")
_QUOTED = re.compile(r': | \(|[“”"]')
_CUT_CHARS = 30
"""So much of a shortened copy, before its ellipsis, tells which entry it is of."""


class Item(Struct, kw_only=True):
    id: str
    layer: str
    place: str
    text: str
    doubt: Doubt = ""
    fate: Fate = "erase"
    keys: set[str] = field(default_factory=set)
    """Those of its passages, and of its copies."""
    count: int = 1
    source: str = ""
    echoes: set[str] = field(default_factory=set)
    """Texts without the words, whose copies go with it."""
    cited_as: set[str] = field(default_factory=set)
    owners_file: bool = False
    is_copy: bool = False
    """It is neither an entry nor something that was said."""


def id_of(*parts: str) -> str:
    return "m" + digest("\n".join(parts))[:8]


def surest(passages: Iterable[Passage]) -> Doubt:
    return min((one.doubt for one in passages), default="")


class Ledger:
    def __init__(self, only_asks: Callable[[Passage], bool], word_count: int) -> None:
        self._only_asks, self._word_count = only_asks, word_count
        self._entries: dict[str, Item] = {}
        self._said: dict[str, Item] = {}
        self._others: dict[str, Item] = {}
        self._requests: set[str] = set()
        self.items: dict[str, Item] = {}
        """All that can be picked, once it is closed."""

    def entry(self, item: Item) -> None:
        """One that is a thing of its own: a note's entry, a fact, a job or a file."""
        if (known := self._entries.setdefault(item.id, item)) is not item:
            known.count += 1

    def entries(self) -> Iterable[Item]:
        return self._entries.values()

    def all_keys(self) -> set[str]:
        return {*self._said, *self._others}

    def passage(self, layer: str, place: str, found: Passage, said: bool = False) -> Item:
        """A line of running text. Unless someone said it, it may be a copy of something else."""
        known = self._said if said else self._others
        if item := known.get(found.key):
            item.count += 1
            return item
        item = Item(
            id=id_of(found.key),
            layer=layer,
            place=place,
            text=found.text,
            doubt=found.doubt,
            keys={found.key},
        )
        item.is_copy = not said
        if self._only_asks(found):
            self._requests.add(found.key)
        known[found.key] = item
        return item

    def close(self) -> None:
        by_key = defaultdict[str, list[Item]](list)
        self.items = dict(self._entries)
        for item in self._entries.values():
            for key in item.keys:
                by_key[key].append(item)
        for key, item in self._said.items():
            if same := [one for one in by_key.get(key, ()) if not one.owners_file]:
                self._copy(item, same)
            elif key not in self._requests or " " not in key:
                self.items[item.id] = item
                by_key[key].append(item)
        originals = _Originals(by_key, self._word_count)
        for key, item in self._others.items():
            if of := by_key.get(key) or originals.of(key, item.text):
                self._copy(item, of)
            elif key not in self._requests:
                self.items[item.id] = item

    def _copy(self, copy: Item, originals: list[Item]) -> None:
        for item in originals:
            item.keys |= copy.keys
            item.cited_as |= copy.cited_as
            item.count += copy.count
        for item in self._entries.values() if copy.cited_as else ():
            if item.source == copy.id:
                item.source = originals[0].id

    def matches(self) -> list[Match]:
        def order(item: Item) -> tuple[bool, int, str]:
            return bool(item.doubt), (*_LAYERS, item.layer).index(item.layer), item.layer

        return [
            Match(
                id=item.id,
                layer=item.layer,
                place=item.place,
                text=item.text,
                certain=not item.doubt,
                doubt=item.doubt,
                why=DOUBTS[item.doubt],
                count=item.count,
                fate=item.fate,
                source=item.source,
            )
            for item in sorted(self.items.values(), key=order)
        ]

    def choose(self, ids: Collection[str]) -> "Choice":
        chosen = [item for item in self.items.values() if item.id in ids]
        staying = {key for item in self.items.values() if item.id not in ids for key in item.keys}
        return Choice(
            ids={item.id for item in chosen},
            keys={key for item in chosen for key in item.keys} | (self._requests - staying),
            echoes={text for item in chosen for text in item.echoes},
            cited_as={name for item in chosen for name in item.cited_as},
        )


class Choice(Struct, frozen=True, kw_only=True):
    ids: set[str]
    keys: set[str]
    echoes: set[str] = set()
    cited_as: set[str] = set()


class _Originals:
    """Finds the entries that a line quotes, in whole or cut short."""

    def __init__(self, by_key: dict[str, list[Item]], word_count: int) -> None:
        self._by_key = by_key
        self._by_word = defaultdict[str, list[str]](list)
        for key in by_key:
            words = key.split()
            # A heading that is little more than the words is in every line, and is the original of none.
            if len(words) > word_count + 1 or max(map(len, words), default=0) > 20:
                self._by_word[min(words, key=lambda word: (len(self._by_word[word]), -len(word)))].append(key)

    def of(self, key: str, text: str) -> list[Item]:
        padded = f" {key} "
        keys = [
            one for word in set(key.split()) for one in self._by_word.get(word, ()) if f" {one} " in padded
        ]
        keys += [one for part in _QUOTED.split(text) if (one := key_of(part)) in self._by_key]
        for cut in text.split("…")[:-1] if not keys else ():
            if len(end := key_of(cut)[-_CUT_CHARS:]) == _CUT_CHARS:
                keys += [one for one in self._by_key if end in one]
        return [item for one in keys for item in self._by_key[one]]
