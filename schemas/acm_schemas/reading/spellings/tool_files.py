"""Settings files as MCP clients write them: Claude, Cursor, VS Code, Gemini, Cline, Continue, Zed and opencode."""

from collections.abc import Iterable
from typing import Any

from acm_schemas.diagnostics import close_names
from acm_schemas.reading.places import Fields, entries
from acm_schemas.reading.respell import Respeller, Spelling
from acm_schemas.reading.sources import fold

_ADDRESSES = ("command", "url", "serverUrl", "httpUrl")
_OUR_SOURCES = ("http", "commands", "openapi")
_SAFEGUARDS = frozenset({"tools", "includeTools", "excludeTools", "disabledTools", "approval", "requires"})
# What clients keep beside a server for their own use. Any other key is refused, since it may be a misspelt safeguard.
_SERVER_EXTRAS = (
    *("name", "displayName", "id", "icon", "version", "gallery", "dev", "source", "settings", "note", "comment"),
    *("tags", "provider", "oauth", "auth", "authProviderType", "initTimeout", "connectionTimeout", "networkTimeout"),
    *("watchPaths", "stderr", "autoStart", "alwaysLoad", "sandbox", "sandboxEnabled", "fromGalleryId"),
)


def _rewrite_file(fields: Fields, reader: Respeller) -> None:
    if isinstance(fields.get("mcp"), dict) and "mcpServers" not in fields:
        nested, place = fields.take("mcp")
        inner = (nested["servers"], place.child("servers")) if "servers" in nested else (nested, place)
        reader.merge(fields, "mcpServers", *inner)
    if isinstance(fields.get("mcpServers"), list):
        _name_listed_servers(fields)
    if not any(key in fields for key in ("mcpServers", "servers")):
        _gather_bare_servers(fields)
    elif not any(key in fields for key in _OUR_SOURCES):  # A client's whole settings file.
        for key in [key for key in fields if key not in fields.known and _is_unrelated(key, fields[key], fields.known)]:
            del fields[key]


def _name_listed_servers(fields: Fields) -> None:
    listed = entries(fields["mcpServers"], fields.at("mcpServers"))
    named = Fields(fields.at("mcpServers"))
    for server, place in listed:
        if isinstance(server, dict) and isinstance(server.get("name"), str):
            named.put(server["name"], server, place)
    if len(named) == len(listed):
        fields["mcpServers"] = named


def _gather_bare_servers(fields: Fields) -> None:
    servers = Fields(fields.place)
    for key in [key for key in fields if _is_server(fields[key])]:
        servers.put(key, *fields.take(key))
    if servers:
        fields.put("mcpServers", servers, fields.place)


def _is_server(value: Any) -> bool:
    if not isinstance(value, dict) or "method" in value:
        return False
    return any(isinstance(value.get(key), str | list) for key in _ADDRESSES)


def _is_unrelated(key: str, value: Any, known: Iterable[str]) -> bool:
    """Not so a slip of spelling or of indentation, which could lose a server or a safeguard."""
    if _is_server(value) or not _SAFEGUARDS.isdisjoint([key, *(value if isinstance(value, dict) else ())]):
        return False
    return not close_names(fold(key), [fold(name) for name in known], cutoff=0.8)


def _rewrite_server(fields: Fields, reader: Respeller) -> None:
    for key in _SERVER_EXTRAS:
        fields.pop(key, None)
    if isinstance(fields.get("enabled"), bool):
        enabled, place = fields.take("enabled")
        reader.merge(fields, "disabled", not enabled, place)
    if isinstance(fields.get("transport"), dict):
        _lift(fields, "transport", reader)
    _rewrite_command(fields, reader)
    if fields.get("type") == "remote":
        del fields["type"]
    _drop_blanks(fields)
    if fields.get("disabled") is True:  # It is never started, so what else it says cannot matter.
        for key in [key for key in fields if key != "disabled"]:
            del fields[key]
    elif fields.get("envFile"):
        hint = "Name its variables under 'env', as in TOKEN: ${TOKEN}."
        reader.unsupported(fields.take("envFile").place, "is not read", hint)


def _rewrite_command(fields: Fields, reader: Respeller) -> None:
    if isinstance(fields.get("command"), dict):
        _lift(fields, "command", reader)
    elif isinstance(fields.get("command"), list) and fields["command"]:
        (program, *arguments), place = fields.take("command")
        fields.put("command", program, place)
        reader.merge(fields, "args", arguments or None, place)


def _drop_blanks(fields: Fields) -> None:
    for key in ("command", "url", "cwd"):
        if fields.get(key) == "":
            del fields[key]
    for key in ("env", "headers"):
        if isinstance(fields.get(key), dict):
            fields[key] = {name: value for name, value in fields[key].items() if value is not None}


def _lift(fields: Fields, key: str, reader: Respeller) -> None:
    inner, place = fields.take(key)
    for name, value in inner.items():
        reader.merge(fields, "command" if name == "path" else name, value, place.child(name))


TOOL_FILE = Spelling(aliases={"context_servers": "mcpServers"}, foreign=("mcp",), rewrite=_rewrite_file)
MCP_SERVER = Spelling(
    aliases={"environment": "env", "isActive": "enabled", "baseUrl": "url", "workingDirectory": "cwd"},
    foreign=(*_SERVER_EXTRAS, "enabled", "envFile"),
    rewrite=_rewrite_server,
)
