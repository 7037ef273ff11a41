"""How a value of one field's type becomes one of another's."""

from acm_planner.planning.english.catalogue.fields import Field

_SCALARS = ("string", "number", "integer", "boolean")


def conversion(offered: Field, wanted: Field) -> str | None:
    """How a value gets from one type to the other, if it can: as it is, as text, or as a list of one."""
    if offered.choices and wanted.choices and not any(choice in wanted.choices for choice in offered.choices):
        return None
    if "any" in (offered.type, wanted.type) or offered.type == wanted.type:
        return "same"
    if offered.is_numeric and wanted.type in ("integer", "number"):
        return "same" if wanted.type == "number" else "narrowed"
    if wanted.type == "string" and not wanted.choices:
        return "text" if offered.type in _SCALARS else "dump"
    if wanted.type == "array" and (wanted.item is None or wanted.item.type in ("any", offered.type)):
        return "listed"
    return None


def fits_plainly(offered: Field, wanted: Field) -> bool:
    """Whether the types agree, or differ only as an id does that one contract calls a number and another text."""
    form = conversion(offered, wanted)
    return form in ("same", "narrowed") or (form == "text" and offered.sort == wanted.sort == "id")
