"""Going on with tools that are not quite those that a run or its plan file was made with."""

from collections.abc import Iterator, Mapping

from acm_runtime.journal.history import History
from acm_runtime.machine.events import Paced, ToolChanged
from acm_runtime.machine.program import paced_tools
from acm_runtime.machine.state import Call
from acm_runtime.tools import Toolbox
from acm_schemas.builtin_calls import LLM
from acm_schemas.canonical import digest
from acm_schemas.checks.compatibility import changed_paths, contract_differences
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Capability


def unfit_tools(history: History, offered: Mapping[str, Capability], *, cancelling: bool) -> list[Diagnostic]:
    """Why these tools cannot carry on with the run. One that is being cancelled needs only those that undo."""
    began_with = history.data.program.stated_contracts
    names = undoing_tools(history) if cancelling else list(began_with)
    found = []
    if LLM in names and LLM not in offered:
        message = f"Run {history.run_id} has an llm() call, and no model was given."
        found.append(Diagnostic("model-needed", message, "Give one with --model, or as model=."))
    if missing := [repr(name) for name in names if name not in offered and name != LLM]:
        message = f"Run {history.run_id} needs tools that were not given: {', '.join(missing)}."
        found.append(Diagnostic("missing-tool", message, "Give the tools that it began with, by --tools."))
    for name in names:
        if name in offered and offered[name] != began_with[name]:
            found += contract_differences(began_with[name], offered[name], whole=True)
    return found


def unrecorded_changes(history: History, toolbox: Toolbox) -> Iterator[ToolChanged | Paced]:
    """Each tool that differs compatibly from the run's contract, or else the plan file's, and which have limits."""
    program, known = history.data.program, history.state.paced
    paced = paced_tools({name: toolbox.tools[name].contract for name in program.contracts if name in toolbox.tools})
    if paced != (program.paced if known is None else known):
        yield Paced(capabilities=paced)
    planned = {contract.name: contract for contract in program.plans.capabilities}
    for name, began_with in program.stated_contracts.items():
        if (tool := toolbox.tools.get(name)) is None:
            continue
        earlier = (contract for contract in (began_with, planned.get(name)) if contract and contract != tool.contract)
        paths = next(filter(None, (changed_paths(contract, tool.contract) for contract in earlier)), None)
        if paths and not contract_differences(began_with, tool.contract, whole=True):
            contract = digest(tool.contract.to_dict())
            if history.state.changed_tools.get(name) != contract:
                yield ToolChanged(capability=name, contract=contract, paths=paths)


def undoing_tools(history: History) -> list[str]:
    """Those of the writes that stand, or may turn out to."""
    progress, program = history.state.progress, history.data.program
    in_doubt = {doubt.job for doubt in history.state.doubts.values()}
    written = (job for job in progress.jobs.values() if job.id in in_doubt or any(map(_may_stand, job.calls)))
    undos = (program.node(progress.plan, job.id).undo for job in written if job.undoes is None)
    return list(dict.fromkeys(undo.contract.name for undo in undos if undo))


def _may_stand(call: Call) -> bool:
    return call.effect == "standing" or (call.attempts > 0 and call.outcome is None)
