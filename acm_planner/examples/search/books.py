"""Reading the chapters of an EPUB file, and writing a small one."""

import posixpath
import zlib
from collections.abc import Mapping
from html import escape
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from acm_schemas.diagnostics import UsageError

_LARGEST_PART = 20_000_000
_HEADINGS = ("h1", "h2", "h3")
_BLOCKS = (*_HEADINGS, "h4", "p", "div", "li", "tr", "br", "blockquote", "section")
_UNSEEN = ("head", "script", "style")
_CONTAINER = (
    '<?xml version="1.0"?><container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
    '<rootfiles><rootfile full-path="book/package.opf" media-type="application/oebps-package+xml"/></rootfiles>'
    "</container>"
)


class Chapter(NamedTuple):
    title: str
    paragraphs: list[str]


class _ChapterParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = [""]
        self.heading: int | None = None
        self._hidden = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden += tag in _UNSEEN
        if tag in _BLOCKS:
            self.blocks.append("")
        if tag in _HEADINGS and self.heading is None:
            self.heading = len(self.blocks) - 1

    def handle_endtag(self, tag: str) -> None:
        self._hidden -= tag in _UNSEEN
        if tag in _BLOCKS:
            self.blocks.append("")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.blocks[-1] += data


def read_epub(path: Path) -> list[Chapter]:
    """The documents of the spine that hold any text, in reading order."""
    try:
        with ZipFile(path) as book:
            container = ElementTree.fromstring(_part(book, "META-INF/container.xml"))
            package_name = [entry.attrib["full-path"] for entry in container.iterfind(".//{*}rootfile")][:1]
            package = ElementTree.fromstring(_part(book, "".join(package_name)))
            files = {item.attrib["id"]: unquote(item.attrib["href"]) for item in package.iterfind(".//{*}item")}
            folder = posixpath.dirname(package_name[0])
            spine = [posixpath.join(folder, files[ref.attrib["idref"]]) for ref in package.iterfind(".//{*}itemref")]
            chapters = [_chapter(name, _part(book, posixpath.normpath(name))) for name in spine]
    except (OSError, BadZipFile, KeyError, ValueError, RuntimeError, zlib.error, ElementTree.ParseError) as error:
        message = f"This cannot be read as an EPUB: {error}."
        raise UsageError.of(
            "unreadable-file", message, "Give an EPUB 2 or 3 file with no DRM.", file=str(path)
        ) from None
    return [chapter for chapter in chapters if chapter.paragraphs]


def _part(book: ZipFile, name: str) -> bytes:
    if book.getinfo(name).file_size > _LARGEST_PART:
        raise ValueError(f"{name} is larger than {_LARGEST_PART:,} bytes")
    return book.read(name)


def _chapter(name: str, content: bytes) -> Chapter:
    page = _ChapterParser()
    page.feed(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    blocks = [" ".join(block.split()) for block in page.blocks]
    title = "" if page.heading is None else blocks.pop(page.heading)
    return Chapter(title or posixpath.basename(name), list(filter(None, blocks)))


def write_epub(path: Path, title: str, chapters: Mapping[str, list[str]]) -> None:
    """Write an EPUB 3 file from each chapter's title and paragraphs."""
    names = {f"c{number}": heading for number, heading in enumerate(chapters, 1)}
    items = "".join(f'<item id="{name}" href="{name}.xhtml" media-type="application/xhtml+xml"/>' for name in names)
    spine = "".join(f'<itemref idref="{name}"/>' for name in names)
    links = "".join(f'<li><a href="{name}.xhtml">{escape(heading)}</a></li>' for name, heading in names.items())
    package = (
        '<?xml version="1.0"?><package xmlns="http://www.idpf.org/2007/opf" version="3.0" unique-identifier="id">'
        f'<metadata xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:identifier id="id">{escape(title)}</dc:identifier>'
        f"<dc:title>{escape(title)}</dc:title><dc:language>en</dc:language>"
        '<meta property="dcterms:modified">2000-01-01T00:00:00Z</meta></metadata><manifest>'
        f'<item id="nav" href="nav.xhtml" media-type="application/xhtml+xml" properties="nav"/>{items}</manifest>'
        f"<spine>{spine}</spine></package>"
    )
    with ZipFile(path, "w", ZIP_DEFLATED) as book:
        book.writestr("mimetype", "application/epub+zip", ZIP_STORED)
        book.writestr("META-INF/container.xml", _CONTAINER)
        book.writestr("book/package.opf", package)
        book.writestr("book/nav.xhtml", _xhtml(title, f'<nav epub:type="toc"><ol>{links}</ol></nav>'))
        for name, heading in names.items():
            body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in chapters[heading])
            book.writestr(f"book/{name}.xhtml", _xhtml(heading, body))


def _xhtml(title: str, body: str) -> str:
    return (
        '<?xml version="1.0" encoding="utf-8"?><!DOCTYPE html>'
        '<html xmlns="http://www.w3.org/1999/xhtml" xmlns:epub="http://www.idpf.org/2007/ops">'
        f"<head><title>{escape(title)}</title></head><body><h1>{escape(title)}</h1>{body}</body></html>"
    )
