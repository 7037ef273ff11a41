"""Desugaring: common Python that the later passes do not know is rewritten as Python that they do.

Each rewriting applies only where it surely keeps the meaning. What it leaves is refused by the checks, as written.
"""

from dataclasses import replace

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.desugaring.aliases import group_aliases, partials, unpacked_groups
from acm_planner.compiler.desugaring.borrowed import borrowed_members
from acm_planner.compiler.desugaring.mentions import Mentions, replaced
from acm_planner.compiler.desugaring.statements import plain_statements
from acm_planner.compiler.source import Script


def desugar(script: Script, tools: ScriptTools) -> Script:
    tree, mentions = script.tree, Mentions(script.tree)
    for rewriting in (borrowed_members, plain_statements, unpacked_groups, group_aliases, partials):
        if replacements := rewriting(mentions, tools):
            tree = replaced(tree, replacements)
            mentions = Mentions(tree)
    return replace(script, tree=tree)
