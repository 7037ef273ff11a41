"""A run's record: its events, the ledger that they lead to, and the results that are read from them."""
