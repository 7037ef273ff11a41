"""A tool file: MCP servers, OpenAPI descriptions, HTTP endpoints and commands, with their contracts."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, StrictInt

from acm_schemas.documents import Amount, Approval, Compensation, Document, JsonSchema, Name, Seconds
from acm_schemas.documents.base import Count
from acm_schemas.documents.capabilities import Rate

Scalar = str | StrictBool | StrictInt | float
Transport = Literal["stdio", "local", "http", "streamable-http", "streamable_http", "streamableHttp", "sse"]

_FOREIGN = "Another MCP client's setting. It has no effect here."
_HARMLESS = "Whether a result with `isError` means that nothing was changed. Otherwise a write's effect is unknown."
_CALL_TIMEOUT = "How long a call may take, for a task that has no limit of its own."
_FOLDER = "The working folder, relative to this file. By default, this file's folder."


class ContractFields(Document):
    """Any field of a capability's contract but its name."""

    version: str | None = Field(default=None, description="The contract's version.")
    title: str | None = Field(default=None, description="A name for people.")
    description: str | None = Field(default=None, description="What it does, for the planner.")
    input_schema: JsonSchema | None = Field(default=None, description="The JSON Schema of its arguments.")
    output_schema: JsonSchema | None = Field(default=None, description="The JSON Schema of its result.")
    side_effects: StrictBool | None = Field(default=None, description="Whether a call may change anything.")
    idempotent: StrictBool | None = Field(default=None, description="Whether a repeated call is harmless.")
    requires: list[str] | None = Field(default=None, description="Preconditions.")
    invariants: list[str] | None = Field(default=None, description="Postconditions.")
    approval: StrictBool | Approval | None = Field(default=None, description="Whether a person must agree.")
    compensation: Compensation | None = Field(default=None, description="How a call is undone.")
    cost: Amount | None = Field(default=None, description="The expected cost of a call.")
    latency_sec: Amount | None = Field(default=None, description="The expected duration of a call.")
    rate: Rate | None = Field(default=None, description="How often all the runs of a process may call it.")
    concurrency: Count | None = Field(default=None, description="How many calls a process may have under way.")
    metadata: dict[str, Any] | None = Field(default=None, description="Anything descriptive.")

    def contract_fields(self) -> dict[str, Any]:
        return self.model_dump(include=set(ContractFields.model_fields), exclude_unset=True, exclude_none=True)


class McpTool(ContractFields):
    """What replaces the server's own account of one tool."""

    name: Name | None = Field(default=None, description="What plans call it by.")
    errors_change_nothing: StrictBool | None = Field(default=None, description=_HARMLESS)
    call_timeout_sec: Seconds | None = Field(default=None, description=_CALL_TIMEOUT)


class McpServer(Document):
    """A server that is started with `command`, or reached at `url`. Its texts may read `${env.NAME}`."""

    command: Name | None = Field(default=None, description="The program, for a server on standard input and output.")
    args: list[Scalar] = Field(default_factory=list, description="The program's arguments.")
    env: dict[str, Scalar] = Field(default_factory=dict, description="The program's environment variables.")
    cwd: Name | None = Field(default=None, description=_FOLDER)
    url: Name | None = Field(default=None, description="The address, for a server on HTTP.")
    headers: dict[str, Scalar] = Field(default_factory=dict, description="Sent with every HTTP request.")
    type: Transport | None = Field(default=None, description="Needed only for the older `sse` transport.")
    trusted: StrictBool = Field(default=False, description="Believe its read-only and idempotent hints.")
    prefix: str = Field(default="", description="Put before each tool's name.")
    tools: dict[str, McpTool] | list[Name] = Field(
        default_factory=dict, description="Contract fields by the server's name for a tool. A list is `includeTools`."
    )
    include_tools: list[Name] | None = Field(default=None, description="Offer only these names or patterns.")
    exclude_tools: list[Name] = Field(default_factory=list, description="Do not offer these names or patterns.")
    disabled: StrictBool = Field(default=False, description="Leave this server out.")
    startup_timeout_sec: Seconds = Field(default=60, description="How long it may take to list its tools.")
    call_timeout_sec: Seconds = Field(default=300, description=_CALL_TIMEOUT)
    errors_change_nothing: StrictBool = Field(default=False, description=_HARMLESS)

    server_url: Name | None = Field(default=None, description="Another spelling of `url`.")
    http_url: Name | None = Field(default=None, description="Another spelling of `url`.")
    transport: Transport | None = Field(default=None, description="Another spelling of `type`.")
    transport_type: Transport | None = Field(default=None, description="Another spelling of `type`.")
    disabled_tools: list[Name] = Field(default_factory=list, description="Another spelling of `excludeTools`.")
    description: str | None = Field(default=None, description="A note for people.")
    auto_approve: Any = Field(default=None, description=_FOREIGN)
    always_allow: Any = Field(default=None, description=_FOREIGN)
    timeout: Any = Field(default=None, description=_FOREIGN)
    trust: Any = Field(default=None, description=_FOREIGN)

    @property
    def address(self) -> str | None:
        return self.url or self.server_url or self.http_url

    @property
    def uses_sse(self) -> bool:
        stated = self.type or self.transport or self.transport_type
        return stated == "sse" if stated else (self.address or "").partition("?")[0].rstrip("/").endswith("/sse")


class HttpFields(ContractFields):
    """What an endpoint and an OpenAPI operation can both state."""

    output: Literal["body", "response"] = Field(
        default="body", description="`response` gives {status, headers, links, body}, and `body` the body alone."
    )
    errors_change_nothing: StrictBool = Field(
        default=False, description="Whether a 409 means that nothing was changed, even for a key that was sent before."
    )


class HttpTool(HttpFields):
    """One request. Its templates read `input` and `env`.

    Without `query`, `body` or `form`, the inputs that no template reads are sent as the JSON body of a POST, PUT or
    PATCH, and otherwise as the query.
    """

    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = Field(description="The HTTP method.")
    url: Name = Field(description="The address. Inputs are percent-encoded, and may not choose the host.")
    headers: dict[str, Scalar] = Field(default_factory=dict, description="Header templates.")
    query: dict[str, Any] | None = Field(default=None, description="Query parameter templates.")
    body: Any = Field(default=None, description="A template of the JSON body.")
    form: dict[str, Any] | None = Field(default=None, description="Templates of a form-encoded body.")
    idempotency_header: Name = Field(default="Idempotency-Key", description="Carries a write's idempotency key.")


class OpenApiTool(HttpFields):
    """What replaces the description's own account of one operation."""

    name: Name | None = Field(default=None, description="What plans call it by.")


class OpenApi(Document):
    """An HTTP API, from its OpenAPI 3.0 or 3.1 description. `baseUrl`, `headers` and `query` may read `${env.NAME}`."""

    spec: Name = Field(description="The description's JSON or YAML file, relative to this file.")
    base_url: Name | None = Field(default=None, description="Put before each path, in place of the stated server.")
    headers: dict[str, Scalar] = Field(default_factory=dict, description="Sent with every request.")
    query: dict[str, Scalar] = Field(default_factory=dict, description="Query parameters of every request.")
    prefix: str = Field(default="", description="Put before each tool's name.")
    tools: dict[str, OpenApiTool] | list[Name] = Field(
        default_factory=dict, description="Contract fields by `operationId`. A list is `includeTools`."
    )
    include_tools: list[Name] | None = Field(default=None, description="Offer only these names or patterns.")
    exclude_tools: list[Name] = Field(default_factory=list, description="Do not offer these names or patterns.")
    idempotency_header: Name = Field(default="Idempotency-Key", description="Carries a write's idempotency key.")


class ExitCodes(Document):
    """What a program's exit codes mean. After any other code, the effect of a write is unknown."""

    ok: list[StrictInt] = Field(default=[0], description="It succeeded.")
    retryable: list[StrictInt] = Field(default_factory=list, description="Nothing changed, and a retry may work.")
    fatal: list[StrictInt] = Field(default_factory=list, description="Nothing changed, and a retry would fail.")


class CommandTool(ContractFields):
    """A program, run without a shell. Its templates read `input` and `env`."""

    command: Annotated[list[Scalar], Field(min_length=1)] = Field(description="The program and its arguments.")
    stdin: Any = Field(default=None, description="A template of standard input: text as it is, other values as JSON.")
    env: dict[str, Scalar] = Field(default_factory=dict, description="Templates of its environment variables.")
    cwd: Name | None = Field(default=None, description=_FOLDER)
    output: Literal["text", "json"] = Field(
        default="text", description="`text` gives {stdout, stderr, exitCode}. `json` parses standard output."
    )
    exit_codes: ExitCodes = Field(default_factory=ExitCodes, description="What its exit codes mean.")
    allow_dashes: StrictBool = Field(default=False, description="Let an input start an argument with a dash.")


class ToolFile(Document):
    """Tools that are not Python functions."""

    kind: Literal["ToolFile"] = Field(default="ToolFile", description="The kind of document.")
    format_version: Literal[1] = Field(default=1, description="The version of this format.")
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict, description="MCP servers by name.")
    openapi: dict[Name, OpenApi] = Field(default_factory=dict, description="OpenAPI descriptions by name.")
    http: dict[Name, HttpTool] = Field(default_factory=dict, description="HTTP endpoints by tool name.")
    commands: dict[Name, CommandTool] = Field(default_factory=dict, description="Programs by tool name.")
    not_secret: list[Name] = Field(default_factory=list, description="Variables whose values need not be redacted.")

    servers: dict[str, McpServer] = Field(default_factory=dict, description="Another spelling of `mcpServers`.")
    inputs: Any = Field(default=None, description=_FOREIGN)
    global_shortcut: Any = Field(default=None, description=_FOREIGN)
    preferences: Any = Field(default=None, description=_FOREIGN)
