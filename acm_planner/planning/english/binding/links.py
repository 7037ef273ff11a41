"""The evidence that an earlier step's output is what an input wants."""

from acm_planner.planning.english.catalogue.conversions import conversion
from acm_planner.planning.english.catalogue.fields import Field, affinity
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.reading.requests import Request
from acm_planner.planning.english.reading.tokens import Phrases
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
    return {
        "open required" if wanted.is_needed or wanted is profile.key else "open optional": 1,
        f"open {wanted.type}": 1,
    }
