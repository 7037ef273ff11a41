"""The ways in. Each takes a path, a dict or a model, and gives the model."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from acm_schemas.canonical import rounded_integers
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError, child_path, kind_in_words, path_segments
from acm_schemas.documents import Capability, Catalogue, Context, Document, Goal, Plan, PlanSet, Selection
from acm_schemas.reading.bundle_files import is_bundle
from acm_schemas.reading.bundles import Bundle
from acm_schemas.reading.contexts import context_data, context_from
from acm_schemas.reading.kinds import expect, kind_of_document, likeliest_kind, refuse_api_description
from acm_schemas.reading.models import Model, build
from acm_schemas.reading.origins import located, origin_of, remember
from acm_schemas.reading.places import Fields, Items, Place, Placed, entries, place_of, value_at
from acm_schemas.reading.plain import plain
from acm_schemas.reading.salvage import FaultyDocument
from acm_schemas.reading.sources import JSON_ENDINGS, YAML_ENDINGS, Source, file_source
from acm_schemas.reading.spellings import SPELLINGS
from acm_schemas.reading.spellings.catalogues import catalogue_shape
from acm_schemas.reading.spellings.plans import set_of

PathLike = str | os.PathLike[str]
ContextSource = PathLike | Mapping[str, Any] | Context | None

_PYTHON_ENDINGS = (".py", ".pyc")


def read_data(path: PathLike) -> Any:
    """The plain JSON data in a JSON or YAML file."""
    source = file_source(Path(path))
    return plain(source.data, Place(source))


def load(path: PathLike | Mapping[str, Any] | list[Any]) -> Goal | Context | Catalogue | Plan | PlanSet:
    """Read whichever document a file or a dict holds. A bundle gives its plan file."""
    data = _data(path, PlanSet)
    model = likeliest_kind(data)
    if model is Context:
        return context_from(data)
    if model is Goal:
        return _goal(data)
    if model is Catalogue:
        return _catalogue(data)
    plan_set = plan_set_from(data)
    if model is PlanSet or len(plan_set.plans) > 1:
        return plan_set
    remember(plan_set.plans[0], origin_of(plan_set))
    return plan_set.plans[0]


def as_goal(goal: str | os.PathLike[str] | Mapping[str, Any] | Goal) -> Goal:
    """Text is the goal's words, never a file's name. A file may hold just the words too."""
    if isinstance(goal, Goal):
        return _with_intent(goal)
    if isinstance(goal, str):
        return _goal(Placed(plain(goal, Place(None)), Place(None)))
    if isinstance(goal, os.PathLike) and not is_bundle(goal):
        source = file_source(Path(goal))
        return _goal(Placed(_words(source) or plain(source.data, Place(source)), Place(source)))
    return _goal(_data(goal, Goal))


def as_context(context: ContextSource) -> Context:
    if isinstance(context, Context):
        plain(context.to_dict(), Place(None))
        return context
    return context_from(_context_data(context))


def parsed_context(context: ContextSource) -> dict[str, Any]:
    """A context as it is hashed. It is not a copy."""
    if isinstance(context, Context):
        context = context.to_dict()
        if next(rounded_integers(context), None) is None:
            return context
    return dict(context_data(_context_data(context)))


def bundled_context(source: object) -> Context | None:
    """The context that came with a plan, if `source` is the path of a bundle that has one."""
    if not isinstance(source, str | os.PathLike) or not is_bundle(source):
        return None
    found = Bundle(Path(source)).find(Context)
    return None if found is None else context_from(found)


def as_plan_set(plans: PathLike | Mapping[str, Any] | list[Any] | Plan | PlanSet) -> PlanSet:
    """A bare plan becomes a set of one."""
    if isinstance(plans, PlanSet):
        return plans
    if not isinstance(plans, Plan):
        return plan_set_from(_data(plans, PlanSet))
    plan_set = PlanSet(plans=[plans], selection=Selection(chosen_plan_id=plans.id))
    remember(plan_set, origin_of(plans))
    return _with_context_ref(plan_set)


def as_catalogue(capabilities: Any) -> Catalogue:
    """From a path, a dict, a catalogue, a contract, an object with `.contract`, or a list of any of those."""
    if isinstance(capabilities, Catalogue):
        return capabilities
    if isinstance(contract := getattr(capabilities, "contract", capabilities), Capability):
        return Catalogue(capabilities=[contract])
    if isinstance(capabilities, str | os.PathLike | Mapping):
        return _catalogue(_data(capabilities, Catalogue))
    if capabilities is not None and not isinstance(capabilities, Iterable):
        name = getattr(capabilities, "__name__", kind_in_words(capabilities))
        hint = "Give a file, a contract, or a function decorated with @capability."
        raise UsageError.of("wrong-document", f"{name!r} is not a capability.", hint)
    parts = list(capabilities or ())
    if all(isinstance(part, dict) and "capabilities" not in part for part in parts):
        return _catalogue(_data(parts, Catalogue))
    return _joined(parts)


def as_document(model: type[Model], document: PathLike | Mapping[str, Any] | Model) -> Model:
    """Any other kind of document, such as a policy sheet, with the same leniency and the same messages."""
    if isinstance(document, model):
        return document
    refuse_api_description(data := _data(document, None))
    if model not in SPELLINGS:
        with suppress(ValidationError):
            built = model.model_validate(data.value)
            remember(built, data)
            return built
    return _built(model, data)


def locate(diagnostics: Iterable[Diagnostic], source: object) -> list[Diagnostic]:
    """Add file, line and column. `source` is a document that was read from a file, or that file's path."""
    diagnostics = list(diagnostics)
    if diagnostics and isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            source = load(path)
        except AcmError:
            source = _positions_only(path)
    return located(diagnostics, source)


def dump(document: Document) -> str:
    """The text of a document's file."""
    return json.dumps(plain(document.to_dict(), Place(None), holds_schemas=True), indent=2, ensure_ascii=False) + "\n"


def _data(given: Any, bundled: type[Document] | None) -> Placed:
    """Plain data from a path or a value. `bundled` is the document to take if the path is a bundle's."""
    place = Place(None)
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        if bundled is not None and is_bundle(path):
            return Bundle(path).require(bundled)
        if path.suffix.lower() in _PYTHON_ENDINGS:
            hint = "Give a JSON or YAML file here. Python tools are given with --tools."
            if bundled is PlanSet:
                hint += " Compile a script first: `acm compile`, or acm_planner.compile_script(Path(...), tools=...)."
            raise UsageError.of("wrong-document", "This is Python code, not a document.", hint, file=str(path))
        source = file_source(path)
        given, place = source.data, Place(source)
    is_context = bundled is Context or (isinstance(given, Mapping) and "facts" in given)
    return Placed(plain(given, place, holds_schemas=not is_context), place)


def _context_data(context: ContextSource) -> Placed:
    return _data({"id": "empty", "facts": {}} if context is None else context, Context)


def _built(model: type[Model], data: Placed) -> Model:
    document, tree = build(model, data)
    remember(document, tree)
    return document


def _positions_only(path: Path) -> Document:
    """A stand-in for a file that is none of our documents, in which paths are looked up as they are."""
    stand_in = Document()
    with suppress(AcmError):
        remember(stand_in, _data(path, None))
    return stand_in


def _words(source: Source) -> str | None:
    """The text of a file that holds a goal in plain words, which as YAML might lose all after a `#`."""
    content = source.text.content.strip()
    if source.ending in JSON_ENDINGS + YAML_ENDINGS or content.startswith(("{", "[")):
        return None
    with suppress(UsageError):
        if isinstance(data := source.data, dict) and kind_of_document(data):
            return None
    return content


def _goal(data: Placed) -> Goal:
    expect(Goal, data)
    return _with_intent(_built(Goal, Placed({"intent": data.value}, data.place) if type(data.value) is str else data))


def _with_intent(goal: Goal) -> Goal:
    if not goal.intent.strip():
        fault = Diagnostic("empty-goal", "The goal has no words.", "Say what should be done.", "intent")
        raise AcmError(located([fault], goal))
    return goal


def plan_set_from(data: Placed) -> PlanSet:
    expect(PlanSet, data)
    value, place = data
    if isinstance(value, list) and kind_of_document(value) is not PlanSet:
        hint = "Give a plan, which is an object with 'tasks'."
        raise AcmError([place.fault("wrong-document", "This is a list, but a plan is expected.", hint)])
    if isinstance(value, Fields):  # Put together from a bundle's files.
        return _with_context_ref(_built(PlanSet, data))
    if isinstance(value, dict) and ("selection" in value or kind_of_document(value) is PlanSet):
        return _built(PlanSet, data)
    plans = entries(value, place) or [data]
    return _with_context_ref(_built(PlanSet, Placed(set_of(plans, place), place)))


def _with_context_ref(plan_set: PlanSet) -> PlanSet:
    """A set that we made around bare plans is bound to the context that they share."""
    refs = {plan.context_ref for plan in plan_set.plans}
    if len(refs) > 1 or refs == {None}:
        return plan_set
    bound = plan_set.model_copy(update={"context_ref": refs.pop()})
    remember(bound, origin_of(plan_set))
    return bound


def _catalogue(data: Placed) -> Catalogue:
    if kind_of_document(data.value) is PlanSet:  # A plan file carries the contracts that it uses.
        plan_set = plan_set_from(data)
        catalogue = Catalogue(capabilities=plan_set.capabilities)
        remember(catalogue, origin_of(plan_set))
    else:
        expect(Catalogue, data)
        catalogue = _built(Catalogue, Placed(catalogue_shape(*data), data.place))
    return _joined([catalogue])


def _joined(parts: list[Any]) -> Catalogue:
    """One catalogue from several. The same contract twice is harmless; two under one name are not."""
    catalogues: list[Catalogue] = []
    faults: list[Diagnostic] = []
    for number, part in enumerate(parts):
        try:
            catalogues.append(as_catalogue(part))
        except UsageError:
            raise
        except AcmError as error:
            faults += (
                f if f.file else replace(f, path=child_path("", number, *path_segments(f.path)))
                for f in error.diagnostics
            )
            if isinstance(error, FaultyDocument) and isinstance(error.salvaged, Catalogue):
                catalogues.append(error.salvaged)
    joined = _merged(catalogues, faults)
    if faults:
        faulty = FaultyDocument(faults)
        faulty.salvaged = joined if len(catalogues) == len(parts) else None
        raise faulty
    return joined


def _merged(catalogues: list[Catalogue], faults: list[Diagnostic]) -> Catalogue:
    contracts: dict[str, Capability] = {}
    written: list[Placed] = []
    for catalogue in catalogues:
        origin = origin_of(catalogue) or Placed(None, Place(None))
        for index, contract in enumerate(catalogue.capabilities):
            segments = ("capabilities", index)
            if contract.name not in contracts:
                contracts[contract.name] = contract
                written.append(Placed(value_at(origin.value, segments), place_of(origin, segments)))
            elif contracts[contract.name] != contract:
                message = f"Two different capabilities are named {contract.name!r}."
                fault = Diagnostic(
                    "duplicate-capability", message, "Rename or remove one.", child_path("", *segments, "name")
                )
                faults += located([fault], catalogue)
    if len(catalogues) == 1 and len(contracts) == len(catalogues[0].capabilities):
        return catalogues[0]
    versions = dict.fromkeys(catalogue.version for catalogue in catalogues if catalogue.version != "v1")
    merged = Catalogue(version="+".join(versions) or "v1", capabilities=list(contracts.values()))
    tree = Fields(next((entry.place for entry in written if entry.place.source), Place(None)))
    tree["capabilities"] = Items(written)
    remember(merged, Placed(tree, tree.place))
    return merged
