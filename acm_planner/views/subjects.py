"""Finding what was asked for: a document, a bundle, or a run in a store."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import acm_runtime
from acm_runtime.audit.previews import as_preview
from acm_runtime.redaction.masks import MARK
from acm_runtime.results import ReplayResult, RunRecord, RunResult
from acm_schemas.binding import check_context_ref, context_ref
from acm_schemas.diagnostics import Diagnostic, UsageError
from acm_schemas.documents import Capability, Context, Plan, PlanSet
from acm_schemas.documents.previews import Preview
from acm_schemas.reading import ContextSource, as_context, as_plan_set, is_bundle
from acm_schemas.system.blocking import wait_for

FilePath = str | os.PathLike[str]
Source = FilePath | dict[str, Any] | Plan | PlanSet | RunRecord | RunResult

Other = TypeVar("Other")

_PREVIEW_KIND = re.compile(rb'\A[\s{]*"?kind"?:\s*"?Preview\b')


@dataclass(frozen=True, slots=True)
class KeptSource:
    """The script that a plan keeps, which anyone can edit without changing the tasks.

    `doubt` is empty if it still compiles to the plan, and otherwise tells people why it is not the plan's own.
    """

    text: str
    doubt: str = ""

    @property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n")


@dataclass(frozen=True, slots=True)
class Subject:
    """A plan file with one plan in focus, and the run of that plan if there is one.

    `flags` are those by which a command finds that run.
    """

    plans: PlanSet
    plan: Plan
    record: RunRecord | None = None
    verdict: ReplayResult | None = None
    warnings: list[Diagnostic] = field(default_factory=list)
    script: KeptSource | None = None
    flags: Sequence[str] = ()

    @property
    def contracts(self) -> list[Capability]:
        return [*self.plans.capabilities, *(self.record.contracts if self.record else ())]

    @property
    def stale(self) -> bool:
        return any(warning.code == "stale-context" for warning in self.warnings)


def find_subject(
    source: Source,
    runtime: "acm_runtime.Runtime",
    *,
    plan: str | None = None,
    context: ContextSource = None,
    public_key: FilePath | None = None,
    flags: Sequence[str] = (),
) -> Subject:
    found: FilePath | dict[str, Any] | Plan | PlanSet | RunRecord = find_run(source, runtime)
    stated = None if context is None else as_context(context)
    if isinstance(found, RunRecord):
        if plan not in (None, ran := found.result.plan_id):
            raise UsageError.of("wrong-call", f"The run carried out {ran!r}, not {plan!r}.", "Name no plan.")
        subject = replace(run_subject(found, public_key=public_key), flags=flags)
    else:
        plans = as_plan_set(found)
        focus = plans.get(plan) if plan else plans.chosen
        subject = Subject(plans, focus, script=kept_source(focus, plans.capabilities, stated))
    ref = subject.plan.context_ref or subject.plans.context_ref
    if stated is None or ref is None:
        return subject
    faults = check_context_ref(ref, stated)
    return replace(subject, warnings=[*subject.warnings, *(replace(fault, severity="warning") for fault in faults)])


def find_preview(source: object) -> Preview | None:
    """The preview that `source` is or holds. Only a regular file is looked into, since a pipe can be read once."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):  # noqa: PTH113 - a long key is no error here.
        with suppress(OSError), Path(source).open("rb") as file:
            return as_preview(source) if _PREVIEW_KIND.search(file.read(200)) else None
    if isinstance(source, Preview) or (isinstance(source, dict) and source.get("kind") == "Preview"):
        return as_preview(source)
    return None


def find_run(source: Other | RunResult, runtime: "acm_runtime.Runtime") -> Other | RunRecord:
    """The run that `source` names, or else `source` itself."""
    if isinstance(source, RunResult):
        return acm_runtime.read_bundle(source.bundle) if source.bundle else wait_for(runtime.record(source.run_id))
    if isinstance(source, str | os.PathLike) and is_bundle(source):
        return acm_runtime.read_bundle(source)
    if isinstance(source, str) and not os.path.lexists(source):
        try:
            return wait_for(runtime.record(source))
        except UsageError:
            if source == Path(source).stem:  # With a suffix or a folder, it is more likely a mistyped file.
                raise
    return source


@contextmanager
def finding_bundle(source: str, store: FilePath) -> Iterator[FilePath]:
    """The path itself, or the bundle of the run that it names. One that a database holds is written out meanwhile."""
    if os.path.lexists(source):
        yield source
        return
    from acm_runtime.stores.locations import is_url

    runtime = acm_runtime.Runtime(store=store)
    found = find_run(source, runtime) if is_url(store) or Path(store).is_dir() else source
    if isinstance(found, str):
        yield found
    elif found.result.bundle:
        yield found.result.bundle
    elif is_url(store):
        with TemporaryDirectory() as folder:
            yield wait_for(runtime.export(source, Path(folder) / f"{found.result.run_id}.zip"))
    else:
        raise UsageError.of("no-bundle", f"Run {source} has no bundle on disk.", f"`acm resume {source}` writes it.")


def run_subject(record: RunRecord, *, verify: bool = True, public_key: FilePath | None = None) -> Subject:
    """`verify` replays the run's bundle, which takes about as long as reading the run."""
    bundle, plan = record.result.bundle, record.plans.get(record.result.plan_id)
    verdict = acm_runtime.replay(bundle, public_key=public_key) if verify and bundle and bundle.exists() else None
    warnings = []
    if verdict and not verdict.verified:
        files = ", ".join(dict.fromkeys(fault.file for fault in verdict.diagnostics if fault.file))
        message = "The run's bundle does not verify" + (f": see {files}." if files else ".")
        warnings.append(Diagnostic("not-verified", message, "`acm replay` tells why.", severity="warning"))
    context = Context(facts=record.context.get("facts") or {})
    script = kept_source(plan, [*record.plans.capabilities, *record.contracts], context)
    return Subject(record.plans, plan, record, verdict, warnings, script)


def kept_source(plan: Plan, contracts: Iterable[Capability], context: Context | None) -> KeptSource | None:
    if not isinstance(text := plan.metadata.get("source"), str):
        return None
    from acm_planner.compiler import matches_source  # Showing another plan should not pay for loading it.

    if matches_source(plan, list(contracts), context=context):
        return KeptSource(text)
    if MARK in text or (context and MARK in str(context.facts)):
        doubt = "The plan's kept script cannot be checked, since sensitive values in it or its facts are masked."
    elif context is None and "facts" in text and plan.context_ref != context_ref(None):
        doubt = "The plan's kept script cannot be checked without its context: give --context."
    else:
        doubt = "The plan's kept script does not compile to these tasks."
    return KeptSource(text, f"{doubt} It is not shown as the plan's own: the tasks are what runs.")
