"""Commands that list a store's runs, and take things out of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acm_planner.cli import options, values
from acm_planner.cli.options import Place, given
from acm_planner.cli.output import Output, Reply
from acm_planner.cli.runs import with_runtime


def list_runs(
    out: Output,
    place: Place,
    status: Annotated[
        list[str] | None, Option("--status", metavar="STATUS", help="Such as waiting or failed. Repeatable.")
    ] = None,
    key: Annotated[str | None, Option("--key", metavar="KEY", help="A key, or its beginning followed by *.")] = None,
    older_than: Annotated[str | None, Option("--older-than", metavar="AGE", help="Begun at least so long ago.")] = None,
    newer_than: Annotated[str | None, Option("--newer-than", metavar="AGE", help="Begun at most so long ago.")] = None,
    due: Annotated[bool, Option("--due", help="With a timer that has ended, or a decision to act on.")] = False,
    newest_first: Annotated[bool, Option("--newest-first", help="Begin with the latest run.")] = False,
    limit: Annotated[int | None, Option("--limit", metavar="N", min=1, help="List one page of so many runs.")] = None,
    after: Annotated[str | None, Option("--after", metavar="RUN", help="The id that ended the page before.")] = None,
) -> Reply:
    """List the runs in a store, oldest first.

    \b
    Example:
      acm runs --status waiting --older-than 2d --limit 50
    """
    from acm_planner.views.reports import runs_sheet

    ages = given(older_than=older_than, newer_than=newer_than)
    wanted = given(key=key, after=after, due=due, newest_first=newest_first, limit=limit and limit + 1)
    wanted |= {name: values.age(text) for name, text in ages.items()}
    statuses = [word for words in status or () for word in words.split(",")]
    found = with_runtime(lambda runtime: runtime.list(status=statuses, **wanted), **place.keywords())
    page = found[:limit]
    out.print(runs_sheet(page))
    last = page[-1].run_id if len(found) > len(page) else None
    commands = [("For the next page:", ["acm", *_without_after(out.arguments), "--after", last])] if last else []
    return Reply({"runs": [summary.to_dict() for summary in page], "next": last}, next_commands=commands)


def export(
    out: Output,
    run_id: options.RunId,
    place: Place,
    target: Annotated[
        Path | None, Option("-o", "--output", "--bundle", metavar="PATH", help="A folder, or a .zip file: RUN.zip.")
    ] = None,
    sign: options.Sign = None,
) -> Reply:
    """Write a run's bundle from its store.

    \b
    Example:
      acm export RUN -o audit.zip
    """
    keywords = given(sign=sign) | place.keywords()
    path = with_runtime(lambda runtime: runtime.export(run_id, target), **keywords)
    out.say(f"Wrote {path}.")
    return Reply({"bundle": str(path)}, next_commands=[("To audit it:", ["acm", "replay", str(path)])])


def gc(
    out: Output,
    place: Place,
    older_than: Annotated[str, Option("--older-than", metavar="AGE", help="How long ago they ended: 12h, 90d, 4w.")],
) -> Reply:
    """Remove ended runs from the store, with their bundles in it.

    Their keys stay, and still prevent a second run.

    \b
    Example:
      acm gc --older-than 90d
    """
    from acm_planner.views.words import count

    age = values.age(older_than)
    removed = with_runtime(lambda runtime: runtime.gc(older_than=age), **place.keywords())
    out.say(f"Removed {count(len(removed), 'run')}.")
    return Reply({"removed": removed})


def purge(
    out: Output,
    place: Place,
    run_id: Annotated[str | None, Argument(metavar="[RUN]", help="One run's id or key.")] = None,
    older_than: Annotated[
        str | None, Option("--older-than", metavar="AGE", help="Every ended run older than this: 12h, 90d, 4w.")
    ] = None,
) -> Reply:
    """Remove the sensitive values of ended runs from the store.

    Their bundles still verify.

    \b
    Example:
      acm purge --older-than 90d
    """
    from acm_planner.views.words import count

    if (run_id is None) == (older_than is None):
        raise values.wrong_call("It is not clear which runs to purge.", "Give either a run's id or --older-than AGE.")
    age = None if older_than is None else values.age(older_than)
    purged = with_runtime(lambda runtime: runtime.purge(run_id, older_than=age), **place.keywords())
    out.say(f"Purged {count(len(purged), 'run')}{': ' if purged else '.'}{' '.join(purged)}")
    return Reply({"purged": purged})


def _without_after(words: Sequence[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if "--after" not in (before, word.partition("=")[0])]
