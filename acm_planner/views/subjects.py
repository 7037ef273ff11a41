"""Finding what was asked for: a document, a bundle, or a run in a store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import acm_runtime
from acm_runtime.results import ReplayResult, RunRecord, RunResult
from acm_schemas.binding import check_context_ref
from acm_schemas.blocking import wait_for
from acm_schemas.diagnostics import Diagnostic, UsageError
from acm_schemas.documents import Plan, PlanSet
from acm_schemas.reading import ContextSource, as_context, as_plan_set, is_bundle

FilePath = str | os.PathLike[str]
Source = FilePath | dict[str, Any] | Plan | PlanSet | RunRecord | RunResult

Other = TypeVar("Other")


@dataclass(frozen=True, slots=True)
class Subject:
    """A plan file with one plan in focus, and the run of that plan if there is one."""

    plans: PlanSet
    plan: Plan
    record: RunRecord | None = None
    verdict: ReplayResult | None = None
    warnings: list[Diagnostic] = field(default_factory=list)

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
) -> Subject:
    found: FilePath | dict[str, Any] | Plan | PlanSet | RunRecord = find_run(source, runtime)
    if isinstance(found, RunRecord):
        subject = _run_subject(found, plan, public_key)
    else:
        plans = as_plan_set(found)
        subject = Subject(plans, plans.get(plan) if plan else plans.chosen)
    ref = subject.plan.context_ref or subject.plans.context_ref
    if context is None or ref is None:
        return subject
    faults = check_context_ref(ref, as_context(context))
    return replace(subject, warnings=[*subject.warnings, *(replace(fault, severity="warning") for fault in faults)])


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


def _run_subject(record: RunRecord, plan: str | None, public_key: FilePath | None) -> Subject:
    result = record.result
    if plan not in (None, result.plan_id):
        raise UsageError.of("wrong-call", f"The run carried out {result.plan_id!r}, not {plan!r}.", "Name no plan.")
    bundle = result.bundle
    verdict = acm_runtime.replay(bundle, public_key=public_key) if bundle and bundle.exists() else None
    doubt = Diagnostic(
        "not-verified", "The run's bundle does not verify.", "`acm replay` tells why.", severity="warning"
    )
    warnings = [doubt] if verdict and not verdict.verified else []
    return Subject(record.plans, record.plans.get(result.plan_id), record, verdict, warnings)
