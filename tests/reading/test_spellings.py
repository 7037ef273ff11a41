"""The spellings of ACM's specification, its reference implementation, OpenAI and MCP."""

import copy
from types import SimpleNamespace

import pytest

from acm_schemas import Capability, Diagnostic, context_ref, load
from acm_schemas.reading import as_catalogue, as_goal, as_plan_set, dump, locate
from tests.reading.samples import CATALOGUE, CONTEXT, DOCUMENTS, PLAN, fault, faults, one_task

API = {"apiVersion": "acm.ddse.ai/v0.5"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}

PLAN_SET = """\
apiVersion: acm.ddse.ai/v0.5
kind: PlanSet
metadata: {goalId: SHIP-7, capabilityMapVersion: map-3, owner: ops}
contextRef: sha256-abc
plans:
  - id: cheap
    tasks:
      - {id: t1, capabilityRef: book@v2.1.0, inputRef: specs/book.yaml}
selection: {method: policy, chosenPlanId: cheap}
"""
TASK_SPEC = """\
apiVersion: acm.ddse.ai/v0.5
kind: TaskSpec
metadata: {id: t1, planId: cheap}
capabilityRef: book@v2.1.0
objective: Book the courier
idemKey: ${goal.id}-${context.facts.parcel}
input:
  parcel: ${context.facts.parcel}
policyInput: {task: {idemKey: "${task.idemKey}"}}
retryPolicy: {maxAttempts: 4, backoffSeconds: [1, 2.5], retryOn: [RETRYABLE_ERROR]}
compensation: {capabilityRef: unbook@v1, triggerOn: [COMPENSATION_REQUIRED]}
verificationRefs: ["checks/book.yaml#booked"]
tools: [{name: courier.book, version: "3", timeout_sec: 20}]
telemetry: {span: book}
"""
SHEET = """\
kind: VerificationSheet
checks:
  booked:
    type: post
    assertions:
      - {expr: exists(tasks.t1.output.label), message: No label.}
      - expr: $t1.note != '$t1.note' && $t10.ok
    onFailure: {route: tasks.t1.on_error, severity: HIGH}
"""


@pytest.fixture
def spec_plan(write):
    write("specs/book.yaml", TASK_SPEC)
    write("checks/book.yaml", SHEET)
    return write("plan.yaml", PLAN_SET)


def test_a_plan_set_with_its_task_spec_and_verification_sheet(spec_plan):
    plans = load(spec_plan)
    key = "${goal.id}-${context.facts.parcel}"
    assert (plans.goal.id, plans.metadata) == ("SHIP-7", {"owner": "ops"})
    assert (plans.chosen.context_ref, plans.chosen.capability_map_version) == ("sha256-abc", "map-3")
    assert plans.chosen.tasks[0].to_dict() == {
        "id": "t1",
        "capability": "book",
        "capabilityVersion": "v2.1.0",
        "input": {"parcel": "${context.facts.parcel}"},
        "retry": {"attempts": 4, "backoffSeconds": [1, 2.5]},
        "timeoutSec": 20,
        "idemKey": key,
        "verification": ["exists(output.label)", "output.note != '$t1.note' && $t10.ok"],
        "compensation": {"capability": "unbook", "capabilityVersion": "v1"},
        "policyInput": {"task": {"idemKey": key}},
        "metadata": {
            "planId": "cheap",
            "objective": "Book the courier",
            "verificationRefs": ["checks/book.yaml#booked"],
            "tools": [{"name": "courier.book", "version": "3", "timeout_sec": 20}],
            "telemetry": {"span": "book"},
        },
    }


def test_what_was_read_in_another_spelling_is_written_whole_in_ours(spec_plan, write):
    plans = load(spec_plan)
    assert load(write("elsewhere/plan.json", dump(plans))) == plans


@pytest.mark.parametrize(
    ("path", "file", "line"),
    [
        ("capability", "plan.yaml", 8),
        ("input.parcel", "specs/book.yaml", 8),
        ("retry.attempts", "specs/book.yaml", 10),
        ("verification[1]", "checks/book.yaml", 7),
    ],
)
def test_a_merged_value_is_located_in_its_own_file(spec_plan, path, file, line):
    (found,) = locate([Diagnostic("x", "m", path=f"plans[0].tasks[0].{path}")], load(spec_plan))
    assert (found.file, found.line) == (str(spec_plan.parent / file), line)


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "words"),
    [
        ("plan.yaml", "specs/book", "specs/bok", "bad-reference", "book.yaml"),
        ("specs/book.yaml", "#booked", "#boked", "bad-reference", "'booked'"),
        ("specs/book.yaml", "book@v2.1.0", "book@v3", "conflicting-fields", "plan.yaml:8"),
        ("specs/book.yaml", "kind: TaskSpec", "kind: GoalCard", "wrong-document", "TaskSpec"),
        ("specs/book.yaml", "objective", "inputRef", "unsupported-field", "inputRef"),
        ("specs/book.yaml", "idemKey: $", "idemKy: $", "unknown-field", "'idemKey'"),
        ("checks/book.yaml", "type: post", "type: pre", "unsupported-field", "'type'"),
        ("checks/book.yaml", "tasks.t1.on_error", "pager", "unsupported-field", "'route'"),
    ],
)
def test_a_fault_in_any_of_the_files(spec_plan, file, old, new, code, words):
    path = spec_plan.parent / file
    path.write_text(path.read_text().replace(old, new))
    found = fault(load, spec_plan)
    assert (found.code, found.file) == (code, str(path))
    assert words in str(found)


@pytest.mark.parametrize("field", ["inputRef", "verificationRefs"])
@pytest.mark.parametrize(
    "reference", ["../spec.json", "a/../../spec.json", "..\\spec.json", "ABSOLUTE", "link.json", "URI"]
)
def test_no_reference_leaves_the_plans_folder(write, field, reference):
    outside = write("spec.json", {"input": {}})
    reference = {"ABSOLUTE": str(outside), "URI": outside.as_uri()}.get(reference, reference)
    plan = write("plans/plan.json", one_task(**{field: reference}))
    (plan.parent / "link.json").symlink_to(outside)
    assert fault(load, plan).code == "outside-reference"


def test_many_references_to_one_large_file(write):
    write("spec.json", {"input": {"text": "x" * 2**20}})
    tasks = [{"id": f"t{n}", "capability": "a", "inputRef": "spec.json"} for n in range(256)]
    assert fault(load, write("plan.json", {"tasks": tasks})).code == "too-large"


def test_a_reference_to_a_folder(write):
    assert fault(load, write("plan.json", one_task(inputRef="."))).code == "bad-reference"


def test_a_dict_has_no_folder_to_refer_to():
    assert fault(as_plan_set, one_task(inputRef="spec.json")).code == "bad-reference"


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"nucleusRef": "n1"}, "nucleusRef"),
        ({"internalTools": ["search"]}, "internalTools"),
        ({"retryPolicy": {"retryOn": ["FATAL_ERROR"]}}, "retryOn"),
        ({"compensation": {"capabilityRef": "void", "triggerOn": ["RETRYABLE_ERROR"]}}, "triggerOn"),
        ({"tools": [{"name": "a", "timeout_sec": 1}, {"name": "b"}]}, "timeout_sec"),
    ],
)
def test_what_would_change_a_run_and_is_not_carried_out_is_refused_by_name(fields, name):
    found = fault(as_plan_set, one_task(**fields))
    assert found.code == "unsupported-field"
    assert name in found.message


@pytest.mark.parametrize(
    "fields",
    [
        {"capabilityRef": "other"},
        {"retry": {"attempts": 2}, "retryPolicy": {"maxAttempts": 3}},
        {"timeoutSec": 1, "timeout_sec": 2},
    ],
)
def test_two_spellings_of_one_field_must_agree(fields):
    assert fault(as_plan_set, one_task(**fields)).code == "conflicting-fields"


def test_two_spellings_that_agree():
    task = as_plan_set(one_task(retry={"attempts": 2}, retryPolicy={"maxAttempts": 2})).chosen.tasks[0]
    assert task.retry.attempts == 2


@pytest.mark.parametrize(
    ("written", "name", "version"),
    [("refund@1.2", "refund", "1.2"), ("@acme/refund", "@acme/refund", None), ("git@host", "git@host", None)],
)
def test_a_version_is_split_from_a_name(written, name, version):
    task = as_plan_set(one_task(capability=written)).chosen.tasks[0]
    assert (task.capability, task.capability_version) == (name, version)


def test_a_plans_join_is_its_tasks_default():
    tasks = [{"id": "a", "capability": "a"}, {"id": "b", "capability": "a", "join": "all"}]
    assert [task.join for task in load({"join": "any", "tasks": tasks}).tasks] == ["any", "all"]


def test_alternatives_that_are_written_out_become_plans():
    plans = as_plan_set(PLAN | {"alternatives": ["plan-c", {"id": "plan-b", "tasks": []}]})
    assert [plan.id for plan in plans.plans] == ["plan-a", "plan-b"]
    assert (plans.chosen.id, plans.chosen.metadata) == ("plan-a", {"alternatives": ["plan-c"]})


def test_a_bare_plan_is_a_set_of_one_bound_to_its_context():
    plans = as_plan_set(PLAN | {"id": "mine", "contextRef": "sha256-abc"})
    assert (plans.chosen.id, plans.context_ref, plans.goal) == ("mine", "sha256-abc", None)
    assert as_plan_set(plans.chosen) == plans


def test_letter_case_and_separators_are_free_but_data_is_untouched():
    edges = [{"From": "t1", "TO": "t1", "on_error": "fatal-error"}]
    task = {"ID": "t1", "Capability": "Refund", "JOIN": "Any", "timeout-sec": 2.0, "Input": {"Order_ID": "ANY"}}
    assert load({"Tasks": [task], "EDGES": edges}).to_dict() == {
        "id": "plan-a",
        "tasks": [{"id": "t1", "capability": "Refund", "join": "any", "timeoutSec": 2, "input": {"Order_ID": "ANY"}}],
        "edges": [{"from": "t1", "to": "t1", "onError": "FATAL_ERROR"}],
    }
    assert context_ref({"ID": "ctx", "Facts": CONTEXT["facts"]}) == context_ref(CONTEXT)


def test_empty_yaml_fields_remarks_and_a_lone_expression(write):
    text = "$schema: s\ntasks:\n- id: a\n  capability: a\n  input:\n  verification: output.ok\n  x-team: b\nedges:\n"
    (task,) = load(write("p.yaml", text)).tasks
    assert (task.input, task.verification, task.metadata) == ({}, ["output.ok"], {"x-team": "b"})


def test_a_goal_card():
    card = API | {
        "kind": "GoalCard",
        "metadata": {"id": "SHIP-7", "owner": "ops"},
        "intent": {"summary": "Ship it"},
        "actors": ["courier"],
        "constraints": {"latency_sla_sec": 60, "budget_usd_max": 0.5, "regions": ["EU"], "maxCount": 3},
        "acceptance": {"must_include": ["label"], "verification_refs": ["a.yaml#b"]},
        "policy_context": {"policy_sheet": "policy.yaml", "approvals_required": [{"role": "manager"}]},
        "context_required": True,
        "contextRef": None,
    }
    assert as_goal(card).to_dict() == {
        "id": "SHIP-7",
        "intent": "Ship it",
        "constraints": {"maxTimeSeconds": 60, "maxCost": 0.5, "regions": ["EU"], "maxCount": 3},
        "acceptance": {"mustInclude": ["label"]},
        "policyContext": {"policySheet": "policy.yaml", "approvalsRequired": [{"role": "manager"}]},
        "metadata": {"owner": "ops", "verification_refs": ["a.yaml#b"], "actors": ["courier"], "contextRequired": True},
    }


def test_a_misspelt_constraint_is_not_taken_as_free_form():
    assert "'maxTimeSeconds'" in fault(as_goal, {"intent": "x", "constraints": {"maxTimeSecond": 5}}).hint


def test_a_context_packet_is_kept_as_parsed():
    packet = API | {"kind": "ContextPacket", "sources": None, "facts": {"a": 1}, "constraints_inherited": {}}
    assert list(load(packet).to_dict().items()) == list(packet.items())


def test_a_capability_map():
    contracts = [{"name": "a", "sideEffects": ["Books it"], "tools": [{"name": "t"}]}, {"name": "b", "sideEffects": []}]
    catalogue = load(API | {"kind": "CapabilityMap", "metadata": {"id": "map-3"}, "capabilities": contracts})
    assert catalogue.version == "map-3"
    assert [contract.side_effects for contract in catalogue.capabilities] == [True, False]
    assert catalogue.capabilities[0].metadata == {"sideEffects": ["Books it"], "tools": [{"name": "t"}]}


FUNCTION = {"name": "weather", "description": "Look it up", "parameters": SCHEMA, "strict": True}
MCP_TOOL = {
    "name": "weather",
    "description": "Look it up",
    "inputSchema": SCHEMA,
    "annotations": {"readOnlyHint": True},
}


@pytest.mark.parametrize(
    "listed",
    [
        [{"type": "function", "function": FUNCTION}],
        [{"type": "function", **FUNCTION}],
        {"model": "m", "messages": [], "tools": [{"type": "function", "function": FUNCTION}]},
        {"functions": [FUNCTION]},
        FUNCTION,
        [{"name": "weather", "description": "Look it up", "input_schema": SCHEMA}],
        {"tools": [MCP_TOOL], "nextCursor": None},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP_TOOL], "_meta": {}}},
        [{"tools": [], "nextCursor": "2"}, {"jsonrpc": "2.0", "id": 2, "result": {"tools": [MCP_TOOL]}}],
    ],
)
def test_tool_lists_are_catalogues_of_writes(write, listed):
    for given in (listed, write("tools.json", listed)):
        (contract,) = as_catalogue(given).capabilities
        assert (contract.name, contract.description, contract.input_schema) == ("weather", "Look it up", SCHEMA)
        assert contract.side_effects


def test_tool_lists_that_cannot_be_used():
    assert "web_search" in fault(as_catalogue, [{"type": "web_search"}]).message
    assert "No such method" in fault(as_catalogue, {"jsonrpc": "2.0", "error": {"message": "No such method"}}).message
    assert "--tools" in fault(as_catalogue, {"mcpServers": {}}).hint
    found = faults(as_catalogue, [{"type": "function", "function": {"name": 1}}, {"description": "x"}])
    assert [each.path for each in found] == ["[0].function.name", "[1].name"]


def test_a_64_bit_bound_in_a_schema_does_not_refuse_the_catalogue():
    (contract,) = as_catalogue([{"name": "a", "inputSchema": {"type": "integer", "maximum": 2**63 - 1}}]).capabilities
    assert contract.input_schema["maximum"] == 2.0**63


def test_a_catalogue_from_mixed_sources(write):
    tool = SimpleNamespace(contract=Capability(name="c"))
    catalogue = as_catalogue([write("c.json", CATALOGUE), tool, {"name": "d"}, [Capability(name="e")], tool])
    assert [contract.name for contract in catalogue.capabilities] == ["assess", "refund", "c", "d", "e"]
    assert catalogue.version == "v2"
    assert as_catalogue(None).capabilities == []


@pytest.mark.parametrize("name", DOCUMENTS)
def test_reading_leaves_the_callers_dict_alone(name):
    given = copy.deepcopy(DOCUMENTS[name]) | {"$schema": "x"}
    load(given)
    assert given == DOCUMENTS[name] | {"$schema": "x"}


def test_a_task_may_name_itself_where_its_result_is_known():
    undo = {"id": "${outputs.t1.id}", "notes": ["outputs.t1 $${$t1} ${tasks.t1.output.n + $t10.n}"]}
    written = {"id": "t1", "capability": "pay", "verification": ["$t1.ok && $t0.name !== '$t1'"]}
    [task] = load({"tasks": [written | {"compensation": {"capability": "void", "input": undo}}]}).tasks
    assert task.verification == ["output.ok && $t0.name !== '$t1'"]
    assert task.compensation.input == {"id": "${output.id}", "notes": ["outputs.t1 $${$t1} ${output.n + $t10.n}"]}
    assert load({"tasks": [written | {"forEach": "${[1]}"}]}).tasks[0].verification == written["verification"]
