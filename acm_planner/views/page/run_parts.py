"""The parts of the page that tell of a run's faults and of its replay."""

from acm_planner.views.page.markup import Content, Html, pill, tag
from acm_planner.views.reports import replay_summary
from acm_planner.views.words import prose
from acm_runtime.results import ReplayResult
from acm_schemas.diagnostics import Diagnostic


def verdict_card(verdict: ReplayResult | None, *, has_bundle: bool) -> Html:
    if verdict is None:
        why = "`acm replay` verifies the run's bundle." if has_bundle else "This run has no bundle to replay yet."
        return tag("div.card.verdict", pill("not replayed", "plain"), tag("p", why))
    summary = replay_summary(verdict)
    return tag(
        "div.card.verdict",
        verdict_pill(verdict),
        tag("p", "Replayed when this page was made", f": {summary}." if summary else "."),
        map(fault_callout, verdict.diagnostics),
        tag("h4", "What the replay could not prove") if verdict.unverified else None,
        tag("ul", (tag("li", limit) for limit in verdict.unverified)),
    )


def verdict_pill(verdict: ReplayResult) -> Html:
    return pill("replay verified", "succeeded") if verdict.verified else pill("replay NOT verified", "failed")


def fault_callout(fault: Diagnostic) -> Html:
    tone = {"error": "failed", "warning": "waiting", "info": "plain"}[fault.severity]
    place = ":".join(str(part) for part in (fault.file, fault.line) if part) if fault.file else ""
    where: Content = [tag("strong", place), ": "] if place else None
    hint = tag("span.hint", prose(fault.hint)) if fault.hint else None
    return tag("p.callout", tag("code", fault.code), " ", where, prose(fault.message), " ", hint, data_tone=tone)
