"""The `direct` strategy: a model writes scripts, and the compiler builds the plans.

offers, prompts   what the model is shown: the language, the tools that fit, and the shapes of the facts
replies           the scripts in what it answers
author            one question, and the compiled or refused scripts that come of it
trials            previewing a candidate, so that it can be repaired from the shapes of what its reads gave
exploring         the tree of candidates and their repairs, searched by Tree of Thoughts or MCTS
strategy          ranking what was found
"""
