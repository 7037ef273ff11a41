"""What each version of the rules does. A run keeps its version, so that it resumes and replays as it began.

Any change to what the same events lead to, in commands, answers or ledger entries, is a field here.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """The defaults are the current version's."""

    # Ledger entries hold a message's code and arguments, in place of its sentence.
    coded_messages: bool = True
    # The `formatVersion` of a run's bundle.
    bundle_format: int = 2
    # Amounts, moments and durations compare by their meaning, and long integers are not rounded.
    exact_values: bool = True
    # A tool gets what the plan stated, without defaults, and a vetted call is judged as its validators leave it.
    stated_inputs: bool = True
    # An approver's role must agree with the goal, they may edit the input, and a request expires while others work.
    strict_approvals: bool = True
    # A call during which its process dies again and again is given up.
    counted_crashes: bool = True
    # A cancel does not wait for the reads under way.
    cancel_stops_reads: bool = True
    # An item of a `forEach` call that may fail alone also waits alone.
    items_wait_alone: bool = True
    # A policy is given the run's totals, and judges the calls that add to them one at a time.
    run_totals: bool = True
    # A text that a plan spells out is masked also where it reaches a sensitive input through a loop or a variable.
    secrets_traced_to_literals: bool = True


RULES = {
    1: Rules(
        coded_messages=False,
        bundle_format=1,
        exact_values=False,
        stated_inputs=False,
        strict_approvals=False,
        counted_crashes=False,
        cancel_stops_reads=False,
        items_wait_alone=False,
        run_totals=False,
        secrets_traced_to_literals=False,
    ),
    2: Rules(),
}
