"""The options that several commands share. Each dataclass is a group of flags."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from acm_planner.cli.values import with_limits, wrong_call

Goal = Annotated[str, Argument(metavar="GOAL", help="A goal file, or the goal in words.")]
PlanFile = Annotated[Path, Argument(metavar="PLAN", help="A plan file, a bare plan, or a script.")]
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id or key, as `acm runs` lists it.")]
TaskId = Annotated[str, Argument(metavar="TASK", help="The task's id, such as t2 or t2[17].")]

Context = Annotated[Path | None, Option("--context", metavar="FILE", help="The facts that the plan is bound to.")]
_TOOLS = Option("--tools", metavar="FILE...", help="Python files or modules, or tool files.")
Tools = Annotated[list[str] | None, _TOOLS]
NeededTools = Annotated[list[str], _TOOLS]
Capabilities = Annotated[
    list[Path] | None, Option("--capabilities", metavar="FILE", help="A catalogue of contracts. Repeatable.")
]
PlanId = Annotated[str | None, Option("--plan", metavar="ID", help="A plan other than the chosen one.")]
Values = Annotated[
    list[str] | None, Option("--param", metavar="K=V", help="A parameter's value, read by its schema. Repeatable.")
]
Policy = Annotated[str | None, Option("--policy", metavar="FILE", help="A policy sheet, or the URL of an OPA rule.")]
Sign = Annotated[Path | None, Option("--sign", metavar="PRIVATE", help="Sign the bundle with this private key.")]
PublicKey = Annotated[
    Path | None, Option("--public-key", metavar="PUBLIC", help="Demand a signature that this key verifies.")
]
Concurrency = Annotated[
    int | None, Option("--concurrency", metavar="N", min=1, help="The most tool calls at one time.")
]
Store = Annotated[str, Option("--store", metavar="DIR|URL", help="The folder of the runs, or a postgresql:// URL.")]
By = Annotated[str | None, Option("--by", metavar="NAME", help="Who decides. By default, the user's login name.")]
Roles = Annotated[
    list[str] | None, Option("--role", metavar="ROLE", help="A role that whoever approves holds. Repeatable.")
]
Reason = Annotated[str | None, Option("--reason", metavar="TEXT", help="Why, for the ledger.")]
Failover = Annotated[bool, Option("--failover", help="Try Plan-B once a failed Plan-A is undone.")]
Unattended = Annotated[bool, Option("--unattended", help="Let a plan that a model wrote run without review.")]
Bundle = Annotated[
    Path | None, Option("--bundle", metavar="DIR", help="Where the bundle goes: a folder, or a .zip file.")
]
Target = Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Write to this file.")]

BaseUrl = Annotated[str | None, Option("--base-url", metavar="URL", help="The model server's address.")]
Address = Annotated[str | None, Option("--address", metavar="HOST:PORT", help="The Temporal server.")]
Namespace = Annotated[str | None, Option("--namespace", metavar="NAME", help="The Temporal namespace.")]
Queue = Annotated[str | None, Option("--queue", metavar="NAME", help="The Temporal task queue.")]

DEFAULT_STORE = ".acm"


def given(**values: Any) -> dict[str, Any]:
    """Only the options that were given, so that each default is stated once, by the Python call."""
    return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class Group:
    def keywords(self) -> dict[str, Any]:
        return given(**vars(self))

    def flags(self) -> list[str]:
        """The options as a later command must repeat them."""
        stated = [each.name for each in fields(self) if getattr(self, each.name) != each.default]
        return [word for name in stated for word in (f"--{name.replace('_', '-')}", str(getattr(self, name)))]


@dataclass(frozen=True)
class Place(Group):
    """Where runs are kept and carried out."""

    store: Store = DEFAULT_STORE
    engine: Annotated[
        Literal["local", "temporal"] | None, Option("--engine", help="What carries the run out. By default, local.")
    ] = None
    address: Address = None
    namespace: Namespace = None
    queue: Queue = None


@dataclass(frozen=True)
class Decision(Group):
    """What a person decides on, who, and why."""

    run_id: RunId
    task: TaskId
    by: By = None
    reason: Reason = None


@dataclass(frozen=True)
class RunOptions(Group):
    policy: Policy = None
    key: Annotated[
        str | None, Option("--key", metavar="KEY", help="The run's identity. The same key again gives the same run.")
    ] = None
    again: Annotated[bool, Option("--again", help="Start a new run, though an equal one exists.")] = False
    failover: Failover = False
    bundle: Bundle = None
    sign: Sign = None
    concurrency: Concurrency = None


@dataclass(frozen=True)
class RunModel(Group):
    """The model behind a script's `llm` calls."""

    model: Annotated[
        str | None, Option("--model", metavar="SPEC", help="Answers the llm() calls: ollama:NAME or openai:NAME.")
    ] = None
    base_url: BaseUrl = None

    def keywords(self) -> dict[str, Any]:
        if self.model is None and self.base_url is None:
            return {}
        from acm_planner.llm.settings import as_model

        if self.model is None:
            raise wrong_call("--base-url is the address of a model, and none is named.", "Add --model openai:NAME.")
        return {"model": as_model(self.model, self.base_url)}


@dataclass(frozen=True)
class PlanOptions(Group):
    strategy: Annotated[
        str | None, Option("--strategy", metavar="NAME", help="mcts (the default), tot, direct or hiplan.")
    ] = None
    seed: Annotated[int | None, Option("--seed", metavar="N", help="The same seed gives the same plan file.")] = None
    iterations: Annotated[int | None, Option("--iterations", metavar="N", min=1, help="The search's budget.")] = None
    capability_map_version: Annotated[
        str | None, Option("--capability-map-version", metavar="V", help="Recorded in place of the catalogue's own.")
    ] = None
    model: Annotated[
        str | None,
        Option("--model", metavar="SPEC", help="ollama:NAME, openai:NAME, or record:FILE for a plan file's replies."),
    ] = None
    embed: Annotated[str | None, Option("--embed", metavar="SPEC", help="An embedding model, as ollama:NAME.")] = None
    base_url: BaseUrl = None
    model_timeout: Annotated[
        float | None, Option("--model-timeout", metavar="SECONDS", help="The longest that one model call may take.")
    ] = None
    token_budget: Annotated[
        int | None, Option("--token-budget", metavar="N", help="The most tokens for all the model calls of a plan.")
    ] = None
    model_cache: Annotated[
        Path | None, Option("--model-cache", metavar="DIR", help="Keep the model's replies here, and reuse them.")
    ] = None
    candidates: Annotated[
        int | None, Option("--candidates", metavar="N", min=1, help="For direct: how many plans to ask the model for.")
    ] = None
    try_reads: Annotated[
        bool, Option("--try-reads", help="For direct and hiplan: make each script's reads, and repair one that fails.")
    ] = False
    library: Annotated[
        Path | None, Option("--library", metavar="DIR", help="For hiplan: milestones that worked before.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        keywords = super().keywords()
        if not self.try_reads:
            del keywords["try_reads"]
        names = {"model_timeout": "timeout_sec", "token_budget": "token_budget", "model_cache": "cache"}
        limits = {setting: keywords.pop(option) for option, setting in names.items() if option in keywords}
        return keywords | with_limits(given(model=self.model, embed=self.embed), limits)
