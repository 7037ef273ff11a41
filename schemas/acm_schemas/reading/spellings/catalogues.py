"""CapabilityMap, OpenAI function lists and MCP `tools/list` results."""

from typing import Any

from acm_schemas.documents import Capability
from acm_schemas.reading.places import Fields, Items, Place, Placed, entries, members
from acm_schemas.reading.respell import Respeller, Spelling, keep_in_metadata
from acm_schemas.reading.sources import fold
from acm_schemas.reading.spellings.common import ENVELOPE, fill_from_metadata, split_version, unwrap, version_as_text

_LISTS = frozenset({"capabilities", "tools", "functions", "result", "jsonrpc"})


def catalogue_shape(data: Any, place: Place) -> Any:
    """A list of contracts, or a single one, as a catalogue."""
    if isinstance(data, dict) and not _is_contract(data):
        return data
    catalogue = Fields(place)
    catalogue.put("capabilities", data if isinstance(data, list) else Items(entries(data, place)), place)
    return catalogue


def _is_contract(data: dict[str, Any]) -> bool:
    keys = set(map(fold, data))
    lists = _LISTS - {"tools"} if keys & {"inputschema", "outputschema", "sideeffects"} else _LISTS
    return not keys.isdisjoint({"name", "function"}) and keys.isdisjoint(lists)


def _rewrite_catalogue(catalogue: Fields, reader: Respeller) -> None:
    if "jsonrpc" in catalogue or "result" in catalogue:
        _open_reply(catalogue, reader)
    unwrap(catalogue, reader, "CapabilityMap", "Catalogue")
    fill_from_metadata(catalogue, "version", "id")  # The specification's plans cite a map by its id.
    fill_from_metadata(catalogue, "version")
    version_as_text(catalogue, "version")
    for key in ("tools", "functions"):
        if key in catalogue:
            reader.merge(catalogue, "capabilities", *catalogue.take(key))
            for other in [name for name in catalogue if name not in catalogue.known]:
                keep_in_metadata(catalogue, other, catalogue.pop(other))  # The rest of a request or a reply.
    if isinstance(catalogue.get("capabilities"), list) and any(map(_is_page, catalogue["capabilities"])):
        listed = entries(*catalogue.take("capabilities"))
        catalogue["capabilities"] = Items(tool for entry in listed for tool in _tools_of_page(entry, reader))


def _open_reply(reply: Fields, reader: Respeller) -> None:
    error, place = reply.take("error")
    if error is not None:
        said = error.get("message", error) if isinstance(error, dict) else error
        message = f"This is an error reply, not a list of tools: {said}"
        reader.faults.append(place.fault("wrong-document", message, "Save a successful tools/list reply."))
    result = reader.fields(*reply.take("result"), "tools")
    reply.clear()
    for key, value, at in members(result, result.place):
        reply.put(key, value, at)
    if error is not None:
        reply.setdefault("tools", [])


def _is_page(entry: Any) -> bool:
    """An entry of the list may be one page of a paged reply."""
    return isinstance(entry, dict) and not _LISTS.isdisjoint(entry) and not _is_contract(entry)


def _tools_of_page(entry: Placed, reader: Respeller) -> list[Placed]:
    if not _is_page(entry.value):
        return [entry]
    page = reader.fields(*entry, *_LISTS)
    if "jsonrpc" in page or "result" in page:
        _open_reply(page, reader)
    return entries(*page.take("tools")) if "tools" in page else [entry]


def _rewrite_capability(contract: Fields, reader: Respeller) -> None:
    kind, place = contract.take("type")
    if kind is not None and fold(str(kind)) != "function":
        reader.unsupported(place, f"is {kind!r}, and only functions can be called", "Remove this tool from the list.")
        contract.clear()
        contract["name"] = str(kind)
    if "function" in contract:
        value, place = contract.take("function")
        inner = reader.fields_for(Capability, reader.fields(value, place), place)
        for key, item, at in members(inner, place):
            reader.merge(contract, key, item, at)
    name, version = split_version(contract.get("name"))
    version_as_text(contract, "version")
    if version is not None:
        contract["name"] = name
        reader.merge(contract, "version", version, contract.at("name"))
    effects = contract.get("sideEffects")
    if isinstance(effects, list):
        contract["sideEffects"] = bool(effects)
        keep_in_metadata(contract, "sideEffects", effects or None)
    # An MCP server's hints are kept but not believed: nothing says that a saved list comes from a trusted server.
    if isinstance(hints := contract.get("annotations"), dict):
        contract.offer("title", hints.get("title"), contract.at("annotations").child("title"))


CATALOGUE = Spelling(
    descriptive=("id", "name", "title", "description", "diagnostics"),  # The last is in what `acm tools --json` prints.
    foreign=(*ENVELOPE, "tools", "functions", "jsonrpc", "result", "error"),
    rewrite=_rewrite_catalogue,
)
CAPABILITY = Spelling(
    aliases={"parameters": "inputSchema"},
    descriptive=(
        *("tools", "tags", "category", "examples", "owner"),
        *("strict", "defer_loading", "cache_control", "input_examples"),
        *("annotations", "icons", "execution", "securitySchemes", "_meta"),
    ),
    foreign=("type", "function"),
    rewrite=_rewrite_capability,
    as_written=lambda contract: "@" not in contract.name,
)
