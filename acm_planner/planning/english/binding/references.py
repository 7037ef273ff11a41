"""The template by which an input reads an output, a fact or a parameter."""

from acm_planner.planning.english.binding.operations import Option
from acm_planner.planning.english.catalogue.conversions import conversion
from acm_planner.planning.english.catalogue.fields import Field, accessor, affinity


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
    template = {"text": f"${{{expression}}}${{''}}", "dump": f"${{{expression}}}${{''}}"}.get(
        form, f"${{{expression}}}"
    )
    value = [template] if form == "listed" else template
    return Option(field, value, {}, chance, source=offered, strength=affinity(field, offered), each=each)
