"""What a model's plan may do unattended.

Two things stop it. The *mark* for review is on the whole plan, unless the planner with no model makes the same writes
(`equivalence`); an approved preview or `--unattended` lifts it. A *hold* is on one write, whose id, address or amount
is a literal (`literal_flow`) that nobody stated (`stated`); only a person lifts that.
"""
