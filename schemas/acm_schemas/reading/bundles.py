"""The documents inside a bundle, ours or the reference's."""

from collections.abc import Mapping
from pathlib import Path

from acm_schemas.diagnostics import AcmError, UsageError
from acm_schemas.documents import Catalogue, Context, Document, Goal, Plan, PlanSet
from acm_schemas.reading.bundle_files import read_bundle_files
from acm_schemas.reading.kinds import kind_of_document
from acm_schemas.reading.models import build
from acm_schemas.reading.places import Fields, Place, Placed
from acm_schemas.reading.plain import plain
from acm_schemas.reading.sources import JSON_ENDINGS, YAML_ENDINGS, bundled_source
from acm_schemas.reading.spellings.catalogues import catalogue_shape
from acm_schemas.reading.spellings.plans import set_of

_USUAL_NAMES: dict[type[Document], str] = {
    Goal: "goal/goal.json",
    Context: "context/context.json",
    Catalogue: "capability-map/capabilities.json",
    PlanSet: "plans/plan-set.json",
}
_RECORDS = ("task-io", "memory-ledger", "engine-trace", "planner", "policy")


class Bundle:
    def __init__(self, path: Path, files: Mapping[str, bytes] | None = None) -> None:
        self.path = path
        if path.is_dir() and not (path / "plans").is_dir() and not any(path.glob("*/plans")):
            raise self._not_a_bundle()  # Before walking what may be a whole home folder.
        self.files = read_bundle_files(path, skip=_RECORDS) if files is None else files

    def read(self, name: str) -> Placed:
        source = bundled_source(self.path, self.files, name)
        place = Place(source)
        return Placed(plain(source.data, place, holds_schemas=not name.startswith("context/")), place)

    def find(self, model: type[Document]) -> Placed | None:
        """The data of the bundle's goal, context, catalogue or plan file."""
        if model is PlanSet:
            return self._plan_set()
        names = self._names(model)
        return self.read(names[0]) if names else None

    def require(self, model: type[Document]) -> Placed:
        found = self.find(model)
        if found is None:
            message = f"The bundle has no {_USUAL_NAMES[model]}."
            raise AcmError.of("bad-bundle", message, "Give that document's own file.", file=str(self.path))
        return found

    def _names(self, model: type[Document]) -> list[str]:
        usual = _USUAL_NAMES[model]
        if usual in self.files:
            return [usual]
        folder = usual.partition("/")[0]
        documents = (name for name in self.files if name.lower().endswith(JSON_ENDINGS + YAML_ENDINGS))
        return [name for name in documents if name.rpartition("/")[0] == folder]

    def _plan_set(self) -> Placed:
        found = [self.read(name) for name in self._names(PlanSet)]
        for data in found:
            if kind_of_document(data.value) is PlanSet:
                return data
        if not found:
            raise self._not_a_bundle()
        # The reference keeps each plan in a file of its own, and names the one that ran in metadata.json.
        plans = [data for data in found if kind_of_document(data.value) is Plan] or found
        plan_set = set_of(plans, plans[0].place)
        if goal := self.find(Goal):
            plan_set.put("goal", *goal)
        if catalogue := self.find(Catalogue):
            contracts = build(Catalogue, Placed(catalogue_shape(*catalogue), catalogue.place))[1].value
            plan_set.put("capabilities", *contracts.take("capabilities"))
        metadata = self.read("metadata.json") if "metadata.json" in self.files else None
        if metadata and isinstance(metadata.value, dict) and "planId" in metadata.value:
            selection = Fields(metadata.place)
            selection.put("chosenPlanId", metadata.value["planId"], metadata.place.child("planId"))
            plan_set.put("selection", selection, metadata.place)
        return Placed(plan_set, plan_set.place)

    def _not_a_bundle(self) -> UsageError:
        message = "This is not a bundle: it has no plan under plans/."
        return UsageError.of("not-a-bundle", message, "Give a document's file, or a run's bundle.", file=str(self.path))
