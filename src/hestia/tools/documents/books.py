"""EPUB books, chapter by chapter in their reading order."""

import posixpath
import zipfile
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import unquote

from hestia.lib.errors import Refused
from hestia.tools.documents.markup import markdown_of


def epub(file: BinaryIO) -> Iterator[str]:
    from lxml import etree

    with zipfile.ZipFile(file) as book:
        if {"META-INF/rights.xml", "META-INF/sinf.xml"} & set(book.namelist()):
            raise Refused("The book is locked by its seller, so it cannot be read.")
        parser = etree.XMLParser(resolve_entities=False)
        place = (
            etree.fromstring(book.read("META-INF/container.xml"), parser)
            .find(".//{*}rootfile")
            .get("full-path")
        )
        package = etree.fromstring(book.read(place), parser)
        for name in ("title", "creator"):
            yield from (f"{name.capitalize()}: {one.text}" for one in package.iterfind(f".//{{*}}{name}"))
        files = {item.get("id"): item.get("href") for item in package.iterfind(".//{*}item")}
        for chapter in package.iterfind(".//{*}itemref"):
            name = posixpath.normpath(
                posixpath.join(posixpath.dirname(place), unquote(files[chapter.get("idref")]))
            )
            if name not in book.namelist():
                yield f"[The chapter {name} is missing from the file.]"
            else:
                yield from markdown_of(book.read(name))
