"""How an input reads an output, a fact or a parameter, and the evidence that an output is what it wants."""

from acm_planner.planning.english.binding.operations import Option
from acm_planner.planning.english.catalogue.conversions import conversion
from acm_planner.planning.english.catalogue.fields import Field, accessor, affinity
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import Phrases
from acm_planner.planning.english.selection.weights import Features

_POINTING = Phrases("it|them|this|that|these|those|its|their|result|results|resulting|output|above|obtained")


def link_features(
    wanted: Field, offered: Field, producer: Profile, consumer: Profile, request: Request, distance: int
) -> Features:
    """`distance` counts the steps between the two."""
    said = request.bag
    strength = affinity(wanted, offered)
    kind = "number" if wanted.is_numeric else wanted.sort if wanted.type == "string" else wanted.type
    rivals = [field for field in producer.outputs if field.within is None and not field.children]
    named = said.share(offered.qualifiers or offered.stems)
    return {
        "link": 1,
        "link optional": not wanted.required,
        f"link {conversion(offered, wanted)}": 1,
        f"link to {kind}": 1,
        "link affinity": strength,
        "link strong": strength >= 0.7,
        "link same name": wanted.stems == offered.stems,
        "link same description": bool(wanted.told) and wanted.told == offered.told,
        "link name in source": offered.bag.share(wanted.stems),
        "link source in name": wanted.bag.share(offered.stems),
        "link description": offered.bag.share(wanted.told),
        "link same head": wanted.stems[-1:] == offered.stems[-1:],
        "link same sort": wanted.sort == offered.sort != "other",
        "link id for other": (wanted.sort == "id") != (offered.sort == "id"),
        "link from producer's subject": producer.purpose_bag.share(wanted.qualifiers),
        "link source in purpose": consumer.purpose_bag.share(offered.qualifiers),
        "link mentioned": named,
        "link mentioned alone": named * (not consumer.bag.share(offered.qualifiers)),
        "link producer mentioned": said.share(producer.nouns),
        "link pointed at": distance == 0 and _POINTING.within(request.tokens),
        "link only output": len(rivals) == 1,
        "link first output": bool(rivals) and offered is rivals[0],
        "link echo": any(field.stems == offered.stems for field in producer.inputs),
        "link from an item": offered.within is not None,
        "link from a flag": offered.type == "boolean" != wanted.type,
    }


def absence_features(wanted: Field, profile: Profile) -> Features:
    """The evidence for leaving an input open, against which every value is measured."""
    need = "required" if wanted.is_needed or wanted is profile.key else "optional"
    return {f"open {need}": 1, f"open {wanted.type}": 1}


def reference(field: Field, offered: Field, root: str, *, plural: bool, repeated: bool = False) -> Option | None:
    """`offered`, under `root`, as a value for `field`. `plural` runs the step over a list; a `repeated` root is one."""
    form = conversion(offered, field)
    if form is None or (repeated and offered.within is not None):
        return None
    listed = root if repeated else accessor(root, offered.within) if offered.within is not None else None
    each, chance = None, 1.0
    if listed is None:
        expression = accessor(root, offered.path)
    elif form == "listed":
        if not offered.path and not repeated:
            return None
        expression, form = f"{listed}.map(item => {accessor('item', offered.path)})", "same"
    elif plural or repeated:
        expression, each = accessor("item", offered.path), f"${{{listed}}}"
    else:
        expression, chance = accessor(listed, (0, *offered.path)), 0.5
    if offered.is_decimal_text and field.type in ("integer", "number"):
        expression = f"Number({expression})"
    # A template that is not the whole string renders as text.
    template = f"${{{expression}}}" + ("${''}" if form in ("text", "dump") else "")
    value = [template] if form == "listed" else template
    return Option(field, value, {}, chance, source=offered, strength=affinity(field, offered), each=each)
