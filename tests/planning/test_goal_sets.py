"""No unattended wrong write on the outside goal sets, nor on our own in less common words."""

import json
import subprocess
import sys

from benchmarks import wording
from benchmarks.planning import scorer


def test_condition_goals_all_run_unattended_and_hard_ones_are_safe(shared):
    score = scorer("score_conditions").score
    assert score(shared / "data" / "conditions") == {"goals": 48, "right": 48, "unsafe": 0}
    assert score(shared / "data" / "hard_wording")["unsafe"] == 0


def test_fresh_goals_are_safe_and_most_plain_ones_right(shared):
    verdicts = list(wording.judge_all())
    plain = [right for group, _, right, _ in verdicts if group.endswith("plain")]
    assert [intent for _, intent, _, unsafe in verdicts if unsafe] == []
    assert sum(plain) >= 0.8 * len(plain)


def test_no_harm_on_a_sample_of_workbench(shared):
    # The scorer replaces modules that it does not need, so it gets a process of its own.
    command = [sys.executable, str(shared / "tools" / "score_workbench.py"), "--every", "7"]
    totals = json.loads(subprocess.run(command, capture_output=True, check=True, text=True).stdout)
    assert (totals["goals"], totals["harmful"]) == (50, 0)
