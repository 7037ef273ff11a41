"""Refusing before the first effect: all that can be known is checked here, and only then is there a run."""

import os
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from acm_runtime.api.checked import CheckedPlans, fingerprint_of
from acm_runtime.audit.previews import preview_faults
from acm_runtime.evaluation import RunData
from acm_runtime.evaluation.receiving import malformed_texts
from acm_runtime.machine.approvers import Approvers
from acm_runtime.machine.program import Program, has_code
from acm_runtime.policy import Policy
from acm_runtime.redaction.literals import without_secret_literals
from acm_runtime.redaction.sensitivity import compiled
from acm_runtime.spec import PREVIEW, SIMULATION, RunSpec, digest_document
from acm_runtime.values.blobs import Values
from acm_runtime.values.given import plain_json
from acm_runtime.wording import sentence
from acm_schemas.binding import check_context_ref, context_ref
from acm_schemas.builtin_calls import BUILTIN_CALLS, LLM
from acm_schemas.canonical import digest
from acm_schemas.checks import check_plan, contract_differences
from acm_schemas.diagnostics import (
    AcmError,
    Diagnostic,
    Severity,
    UsageError,
    child_path,
    kind_in_words,
    near_matches,
    under,
)
from acm_schemas.documents import FALLBACK_PLAN_ID, Capability, Context, Plan, PlanSet
from acm_schemas.documents.previews import Preview
from acm_schemas.reading import locate
from acm_schemas.system.collector import collector_paused

_LIKE = {
    "date": "2026-03-31",
    "date-time": "2026-03-31T09:30:00Z",
    "time": "09:30:00",
    "duration": "P2D or PT90M",
    "decimal": "1234.50",
}

PlanSource = PlanSet | Plan | Mapping[str, Any] | str | os.PathLike[str]

DEFAULT_CONCURRENCY = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """What a caller asks to run. `context` is None when none was given.

    A `preview` with no `approver` is still to be approved.
    """

    plans: PlanSet
    context: Context | None
    params: Mapping[str, Any]
    plan_id: str | None = None
    failover: bool = False
    expect_digest: str | None = None
    policy: Policy | None = None
    concurrency: int = DEFAULT_CONCURRENCY
    engine: str = "local"
    replan: dict[str, Any] | None = None
    earlier_writes: list[dict[str, Any]] = field(default_factory=list)
    secrets: list[Any] = field(default_factory=list)
    preview: Preview | None = None
    approver: dict[str, Any] | None = None
    unattended: bool = False
    requester: str | None = None
    checked: CheckedPlans = field(default_factory=CheckedPlans)
    retry: dict[str, Any] | None = None
    salt: str | None = None


@dataclass(frozen=True, slots=True)
class Admitted:
    """A run that may start. Two with one key are the same run only if their fingerprints agree."""

    data: RunData
    salt: str
    default_key: str | None
    fingerprint: str
    warnings: list[Diagnostic]


@collector_paused()
def admit(request: Request, offered: Mapping[str, Capability]) -> Admitted:
    """Raises AcmError with every reason for refusal."""
    plans = request.plans
    first = plans.get(request.plan_id or plans.selection.chosen_plan_id)
    second = _failover_plan(plans, first) if request.failover else None
    to_run = [plan for plan in (first, second) if plan]
    offered = _with_model(request, to_run, offered)
    contracts = _contracts_used(to_run, offered)
    params, param_faults = _parameters(to_run, request.params)
    document = plans.to_dict()
    plans_digest = digest_document(document)
    key = (plans_digest, first.id, second and second.id, fingerprint_of(request.context))
    known, bound_to = request.checked.once(
        key,
        offered.values(),
        lambda: (list(_plan_faults(request, to_run, offered, contracts)), context_ref(request.context)),
    )
    found = locate(list(dict.fromkeys(_faults(request, to_run, known))), plans) + param_faults
    if request.policy:
        found += request.policy.check(offered)
    if any(diagnostic.severity == "error" for diagnostic in found):
        raise AcmError(sorted(found, key=lambda diagnostic: diagnostic.severity != "error"))
    spec = RunSpec(
        run_id=f"run-{secrets.token_hex(6)}",
        plans=document,
        plan_id=first.id,
        contracts=[contract.to_dict() for contract in contracts.values()],
        context={"id": "empty", "facts": {}} if request.context is None else request.context.to_dict(),
        context_ref=bound_to,
        params=params,
        concurrency=request.concurrency,
        engine=request.engine,
        failover_to=second.id if second else None,
        policy=request.policy.description if request.policy else None,
        policy_digest=request.policy.digest if request.policy else None,
        replan=request.replan,
        earlier_writes=request.earlier_writes,
        preview=request.preview.without_salt().to_dict() if request.preview else None,
        approver=request.approver,
        requester=request.requester,
        retry=request.retry,
        unattended=request.unattended or request.expect_digest is not None,
    )
    # With the preview's salt, a secret has the same mask in both, so that writes can be matched as they are shown.
    salt = request.salt or (request.preview and request.preview.salt) or secrets.token_hex(32)
    data = _run_data(spec, plans, salt, request.secrets)
    if request.preview and (faults := list(preview_faults(request.preview, data.shown_spec))):
        raise AcmError(locate(faults, request.preview))
    writes = any(contract.side_effects for contract in contracts.values())
    return Admitted(
        data=data,
        salt=salt,
        default_key=default_key(spec.plans.get("goal") or plans_digest, spec.context_ref, params) if writes else None,
        fingerprint=digest([plans_digest, first.id, spec.context_ref, params]),
        warnings=found,
    )


def default_key(subject: Mapping[str, Any] | str, context_ref: str, params: Mapping[str, Any]) -> str:
    """`subject` is the goal, or the digest of a bare plan."""
    return digest([subject, context_ref, params])


def _run_data(spec: RunSpec, plans: PlanSet, salt: str, inherited: list[Any]) -> RunData:
    """The state machine copies `replan` and `planner` into the ledger, so it is given only their shown forms."""
    data = RunData(Program(spec, plans), Values(), salt, inherited=inherited)
    if data.base.shown is None:
        return data
    lifted = without_secret_literals(spec, data.validators, data.base.shown, [*data.secrets, *inherited])
    if lifted is not spec:
        spec, plans = lifted, PlanSet.model_validate(lifted.plans)
        data = RunData(Program(spec, plans), Values(), salt, inherited=inherited)
    shown = data.shown_spec
    planner = {"planner": shown.plans["planner"]} if "planner" in shown.plans else {}
    told = replace(spec, replan=shown.replan, plans=spec.plans | planner)
    return data if told == spec else RunData(Program(told, plans), Values(), salt, shown)


def _with_model(request: Request, plans: list[Plan], offered: Mapping[str, Capability]) -> Mapping[str, Capability]:
    """A simulation is told what the model says, and a preview can do without knowing. A run needs one."""
    asking = next((task for plan in plans for task in plan.calls if task.capability == LLM), None)
    if asking is None or LLM in offered:
        return offered
    if request.engine in (SIMULATION, PREVIEW):
        return {**offered, LLM: BUILTIN_CALLS[LLM]}
    hint = "Give one with --model ollama:NAME or openai:NAME, or as model=. On Temporal, give it to the workers."
    message = "The plan has an llm() call, and the run has no model."
    raise AcmError([Diagnostic("model-needed", message, hint, line=asking.line)])


def _failover_plan(plans: PlanSet, first: Plan) -> Plan | None:
    """The fallback only reads, so whoever runs it has asked for no plan that writes."""
    others = (plan for plan in plans.plans if plan.id != first.id and FALLBACK_PLAN_ID not in (first.id, plan.id))
    return next(others, None)


def _contracts_used(plans: list[Plan], offered: Mapping[str, Capability]) -> dict[str, Capability]:
    names: dict[str, None] = {}
    for task in (task for plan in plans for task in plan.calls):
        names[task.capability] = None
        contract = offered.get(task.capability)
        if compensation := task.compensation or (contract and contract.compensation):
            names[compensation.capability] = None
    return {name: offered[name] for name in names if name in offered}


def _plan_faults(
    request: Request, to_run: list[Plan], offered: Mapping[str, Capability], used: Mapping[str, Capability]
) -> Iterator[Diagnostic]:
    """Those that follow from the plans, the context and the contracts alone."""
    plans = request.plans
    refs = dict.fromkeys(filter(None, (plans.context_ref, *(plan.context_ref for plan in to_run))))
    yield from (binding := [fault for ref in refs for fault in check_context_ref(ref, request.context)])
    for index, stated in enumerate(plans.capabilities):
        if stated.name in used:
            yield from under(child_path("capabilities", index), contract_differences(stated, used[stated.name]))
    # A context that was forgotten is one fault, not one for each fact that the plan reads.
    forgotten = any(fault.severity == "error" for fault in binding)
    context = request.context or (None if forgotten else Context(id="empty", facts={}))
    for index, plan in enumerate(plans.plans):
        if any(plan is wanted for wanted in to_run):
            unbound = plan.model_copy(update={"context_ref": None})  # The binding is checked above, once.
            faults = check_plan(unbound, offered, context=context, goal=plans.goal)
            yield from under(child_path("plans", index), faults)


def _faults(request: Request, to_run: list[Plan], of_plans: list[Diagnostic]) -> Iterator[Diagnostic]:
    plans = request.plans
    if request.expect_digest is not None and request.expect_digest != (actual := digest(plans.to_dict())):
        message = f"The plan file's digest is {actual}, not the expected {request.expect_digest or '(empty)'}."
        yield Diagnostic("unexpected-digest", message, "It is not the file that was reviewed. Review it again.")
    yield from of_plans
    if plans.goal and plans.goal.policy_context.policy_sheet and not (request.policy or request.engine == SIMULATION):
        message = (
            f"The goal names the policy sheet {plans.goal.policy_context.policy_sheet!r}, and no policy was given."
        )
        yield Diagnostic("missing-policy", message, "Give it with --policy.", "goal.policyContext.policySheet")
    if request.approver and plans.goal:
        approvers = Approvers(goal_roles=plans.goal.policy_context.roles)
        if objection := approvers.objection(request.approver["by"], request.approver.get("roles")):
            yield Diagnostic(objection.code, sentence(objection), "Have someone with that role approve the preview.")
    if request.failover and len(to_run) == 1:
        yield Diagnostic("no-failover-plan", "The file has no other plan to fail over to.", severity="warning")


def _parameters(plans: list[Plan], given: Mapping[str, Any]) -> tuple[dict[str, Any], list[Diagnostic]]:
    if not isinstance(given, Mapping):
        raise UsageError.of("bad-option", f"params maps names to values, and is not {kind_in_words(given)}.")
    params, faults = plain_json(dict(given), "params", keep_order=has_code(plans)), []
    declared = [(name, schema) for plan in plans for name, schema in plan.parameters.items()]
    for name in sorted(params.keys() - dict(declared).keys()):
        hint = near_matches(name, dict(declared)) or "The plan has no parameters."
        faults.append(Diagnostic("unknown-parameter", f"The plan has no parameter {name!r}.", hint, f"params.{name}"))
    for name, schema in declared:
        if name not in params and isinstance(schema, dict) and "default" in schema:
            params[name] = schema["default"]
        if name not in params:
            message, hint = (
                f"The parameter {name!r} has no value.",
                f"Give it with --param {name}=VALUE, or in params=.",
            )
            faults.append(Diagnostic("missing-parameter", message, hint, f"params.{name}"))
            continue
        try:
            validator = compiled(schema)
        except AcmError:
            continue  # The checker reports a faulty schema.
        params[name] = validator.with_defaults(params[name])
        for path, message in validator.faults(params[name]):
            place = ".".join(filter(None, ("params", name, path)))
            faults.append(Diagnostic("bad-parameter", message, "Give a value that fits the parameter's schema.", place))
        for path, format_name in malformed_texts(validator, params[name]):
            place = ".".join(filter(None, ("params", name, path)))
            message = f"The parameter {name!r} holds text that is no {format_name}."
            severity: Severity = "warning" if all(map(_may_be_of_first_release, plans)) else "error"
            faults.append(Diagnostic("bad-parameter", message, f"Write it like {_LIKE[format_name]}.", place, severity))
    return params, list(dict.fromkeys(faults))


def _may_be_of_first_release(plan: Plan) -> bool:
    """Release 0.1.0 took any text for a date or an amount. It had neither format 2 nor scripts."""
    return plan.format_needed == 1 and not ("source" in plan.metadata and any(task.line for task in plan.tasks))
