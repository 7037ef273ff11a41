# A fault for each code of docs/diagnostics.md. Every example changes a part of these three documents.
capabilities:
  - name: assess
    version: "1"
    sideEffects: false
    cost: 2
    latencySec: 30
    inputSchema: {type: object, properties: {order: {type: string, minLength: 2}}}
    outputSchema:
      type: object
      required: [tier, score, flags]
      properties:
        tier: {enum: [LOW, MEDIUM, HIGH]}
        score: {type: number}
        flags: {type: array, items: {type: string}}
        note: {type: [string, "null"]}
  - name: refund
    requires: ["outputs.assess.tier !== 'HIGH'", "(input.amount ?? 0) <= 500"]
    inputSchema:
      type: object
      required: [order]
      properties: {order: {type: string}, amount: {type: number}, memo: {type: string}}
context:
  facts: {order: O1, limit: 100}
plan:
  tasks:
    - {id: a, capability: assess, input: {order: O1}}
    - {id: r, capability: refund, input: {order: O1}}
  edges:
    - {from: a, to: r, guard: "$a.tier !== 'HIGH'"}

# The guard of the edge.
guards:
  expression-syntax: |-
    $a.tier = 'LOW'
  expression-limit: |-
    '................'.split('').reduce(s => s + s + s + s)
  unknown-function: |-
    $a.flags.contains('vip')
  unknown-name: |-
    $a.tier === LOW
  unknown-field: |-
    $a.teir === 'LOW'
  unknown-fact: |-
    $a.score < context.facts.limt
  no-goal: |-
    goal.id !== ''
  unknown-parameter: |-
    $a.score < params.limit
  unknown-task: |-
    outputs.assess.tier === 'LOW'
  type-mismatch: |-
    $a.score < '10'
  not-in-enum: |-
    $a.tier !== 'high'
  absent-field: |-
    [1, 2][5] > 0
  dynamic-read: |-
    outputs[context.facts.order].ok
  not-an-ancestor: |-
    $r.done
  never-runs: |-
    $a.score > 5 && $a.score < 3
  requires-unguarded: |-
    $a.tier !== 'LOW'
  optional-field: |-
    $a.note !== 'fraud'
  always-true: |-
    $a.flags
  unused-edge: |-
    false

# Keys that replace those of the task `r`.
tasks:
  duplicate-id: |-
    id: a
  bad-id: |-
    id: "r:1"
  unknown-capability: |-
    capability: refnd
  version-mismatch: |-
    capability: assess@2
  missing-argument: |-
    input: {}
  unknown-argument: |-
    input: {order: O1, amont: 5}
  bad-value: |-
    capability: assess, input: {order: O}
  missing-supplier: |-
    input: {order: O2}
  requires-false: |-
    input: {order: O1, amount: 900}
  possible-mismatch: |-
    input: {order: O1, memo: "${$a.note}"}
  undecided: |-
    input: {order: O1, amount: "${$a.score}"}
  escaped-expression: |-
    input: {order: O1, memo: "$${outputs.a.score}"}
  no-effect: |-
    concurrency: 4

# The keys of one more task, with the id `b`.
blocks:
  bad-block: |-
    block: {while: index < 3, finally: {tasks: []}}
  bad-jump: |-
    break: a
  edge-across-blocks: |-
    block: {tasks: [{id: c, capability: assess}], edges: [{from: a, to: c}]}
  misplaced-field: |-
    block: {}, approval: true
  unknown-exception: |-
    block: {handlers: [{catch: [ToolEror]}]}
  not-visible: |-
    block: {tasks: [{id: c, block: {}}], outputs: {all: "${outcomes.c}"}}
  syntax: |-
    compute: {code: "x = ("}
  unsupported: |-
    compute: {code: "class A: pass"}
  unknown-module: |-
    compute: {code: import os}
  unknown-member: |-
    compute: {code: x = math.sqroot(2)}
  reserved-name: |-
    compute: {code: _acm = 1}
  clock: |-
    compute: {code: x = date.today()}
  unknown-variable: |-
    compute: {code: x = y}
  bad-variable: |-
    compute: {code: x = 1}, input: {a-b: 1}

# Keys that replace those of the plan.
plans:
  cycle: |-
    edges: [{from: a, to: r}, {from: r, to: a}]
  may-be-skipped: |-
    outputs: {id: "${$r.id}"}
  bad-schema: |-
    parameters: {n: {type: int}}
  stale-context: |-
    contextRef: sha256-00
  duplicate-edge: |-
    edges: [{from: a, to: r}, {from: a, to: r}]
  skipped-join: |-
    tasks: [{id: a, capability: assess}, {id: b, capability: assess}, {id: r, capability: assess}], edges: [{from: a, to: b, guard: $a.score > 1}, {from: b, to: r}, {from: a, to: r}]
  unhandled-value: |-
    edges: [{from: a, to: r, guard: "$a.tier === 'LOW'"}, {from: a, to: r, guard: "$a.tier === 'HIGH'"}]
  irreversible-write: |-
    edges: [{from: r, to: a}]
  unrelated-supplier: |-
    tasks: [{id: a, capability: assess}, {id: r, capability: refund, input: {order: O1}}]
  unused-parameter: |-
    parameters: {n: {type: number}}

# Keys of a plan file that holds the plan.
plan_files:
  unknown-plan: |-
    selection: {chosenPlanId: plan-z}
  duplicate-capability: |-
    capabilities: [{name: refund}, {name: refund}]
  contract-mismatch: |-
    capabilities: [{name: refund, idempotent: true}]
  role-contradicts-goal: |-
    goal: {intent: Refund, policyContext: {approvalsRequired: [manager]}}, plans: [{tasks: [{id: t1, capability: refund, approval: {roles: [intern]}}]}]
  over-time: |-
    goal: {intent: Refund, constraints: {maxTimeSeconds: 10}}
  over-cost: |-
    goal: {intent: Refund, constraints: {maxCost: 1}}

# The whole text of a plan's file.
texts:
  syntax: |-
    {"id": "a" "tasks": []}
  empty-file: |-
    # to do
  duplicate-key: |-
    {"id": "a", "id": "b"}
  schema: |-
    tasks: [{id: a}]
  unknown-field: |-
    tasks: [{id: a, capability: assess, retyr: {}}]
  conflicting-fields: |-
    tasks: [{id: a, capability: assess, capabilityRef: refund}]
  unsupported-field: |-
    tasks: [{id: a, capability: assess, nucleusRef: n1}]
  unsupported-version: |-
    {kind: PlanSet, formatVersion: 3}
  wrong-document: |-
    facts: {order: O1}
  not-json: |-
    tasks: [{id: a, capability: assess, input: {order: .nan}}]
  bad-reference: |-
    tasks: [{id: a, capability: assess, inputRef: missing.yaml}]
  outside-reference: |-
    tasks: [{id: a, capability: assess, inputRef: ../a.yaml}]
  no-contracts: |-
    tasks: [{id: a, capability: assess}]
