"""The rules that plan from a goal's English with no model. Outside code uses `frontend` alone, and sees no tokens.

The stages, each of which imports only earlier ones:

    parsing      text -> requests, their conditions and the values that they mention
    catalogue    contracts, facts and parameters -> words and fields that can be compared
    selection    which capabilities serve which requests
    conditions   a condition's words -> a guard on data
    binding      a value for each input
    lowering     operations -> tasks and edges
    doubts       what the plan leaves unexplained, and so which writes wait for a person
"""
