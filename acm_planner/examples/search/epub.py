"""Answer a question from an EPUB by branch search: list the chapters, then search and read.

With no --model, the agent matches words and answers with a sentence of the book.
"""

import argparse
import json
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from acm_planner.examples.search.books import Chapter, read_epub, write_epub
from acm_planner.examples.search.common import start
from acm_planner.llm.text import TextModel
from acm_planner.planning.english.parsing.words import content_stems
from acm_planner.search import Act, Branch, BranchConfig, Final, Situation, branch_search, prompt_agent
from acm_runtime import capability

QUESTION = "Where is the spare lamp wick stored?"
HANDBOOK = {
    "The tower": ["The tower has ninety steps. Its door sticks in wet weather, so lift it as you push."],
    "The lamp": [
        "Trim the lamp wick every evening. A smoking lamp means that the wick is too long.",
        "If the wick burns through, fit a spare one at once.",
    ],
    "Stores": [
        "Oil comes by boat on the first of the month. Count the cans before you sign for them.",
        "Flour is kept upstairs, away from the damp. The spare wick for the lamp is stored in the blue tin.",
    ],
}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def overlap(question: str, text: str) -> float:
    wanted = content_stems(question)
    return len(set(wanted).intersection(content_stems(text))) / max(1, len(wanted))


def book_tools(chapters: list[Chapter]) -> list[Callable[..., Any]]:
    @capability(side_effects=False)
    def list_chapters() -> list[str]:
        """The chapters' titles. The first chapter is number 1."""
        return [chapter.title for chapter in chapters]

    @capability(side_effects=False)
    def search(query: str) -> list[dict[str, Any]]:
        """The three paragraphs that best match some words."""
        hits = [
            (overlap(query, text), {"chapter": number, "paragraph": place, "opens": text[:40]})
            for number, chapter in enumerate(chapters, 1)
            for place, text in enumerate(chapter.paragraphs, 1)
        ]
        return [hit for score, hit in sorted(hits, key=lambda hit: -hit[0])[:3] if score]

    @capability(side_effects=False)
    def read(chapter: int, paragraph: int) -> str:
        """One paragraph of a chapter. Both count from 1."""
        if not (1 <= chapter <= len(chapters) and 1 <= paragraph <= len(chapters[chapter - 1].paragraphs)):
            raise LookupError("the book has no such paragraph")
        return chapters[chapter - 1].paragraphs[paragraph - 1]

    return [list_chapters, search, read]


def word_agent(situation: Situation) -> Act | Branch:
    seen = {each.source: each.text for each in situation.evidence if not each.failed}
    searching = Act("search", {"query": situation.question})
    for step in (Act("list_chapters"), searching):
        if str(step) not in seen:
            return step
    hits = json.loads(seen[str(searching)])
    reads = [Act("read", {"chapter": hit["chapter"], "paragraph": hit["paragraph"]}) for hit in hits]
    sentences = [sentence for read in reads for sentence in _SENTENCE_END.split(seen.get(str(read), "")) if sentence]
    return Branch([*map(Final, sentences), *(read for read in reads if str(read) not in seen)])


def verify(situation: Situation, candidate: Act | Final) -> float:
    """The chapters come first, no call is made twice, and an answer must rest on what was read and fit the question."""
    sources = [each.source for each in situation.evidence]
    if isinstance(candidate, Act):
        listed = candidate.tool == "list_chapters" or bool(sources)
        return 0.7 if listed and str(candidate) not in sources else 0.0
    passages = [each.text for each in situation.evidence if each.source.startswith("read(") and not each.failed]
    sentences = (sentence for passage in passages for sentence in _SENTENCE_END.split(passage))
    support = (overlap(situation.question, each) for each in sentences if overlap(candidate.answer, each) >= 0.6)
    return max(support, default=0.0) ** 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", nargs="?", type=Path, help="your own EPUB file")
    parser.add_argument("question", nargs="?")
    parser.add_argument("--model", help="ollama:NAME or openai:NAME")
    options = parser.parse_args()
    if options.book and not options.question:
        parser.error("give a question after the book")
    with TemporaryDirectory() as folder:
        if not options.book:
            write_epub(Path(folder, "handbook.epub"), "The keeper's handbook", HANDBOOK)
        chapters = read_epub(options.book or Path(folder, "handbook.epub"))
    result = branch_search(
        options.question or QUESTION,
        BranchConfig(max_evidence_chars=4000),
        agent=prompt_agent(TextModel(options.model)) if options.model else word_agent,
        tools=book_tools(chapters),
        verifier=verify,
    )
    print(*result.calls, sep="\n")
    print(f"Answer: {result.answer}" if result.answer else f"No answer: {result.waiting_for or result.stop_reason}.")


if __name__ == "__main__":
    start(main)
