"""Planning with language models: advice for the search, and the `direct` and `hiplan` strategies."""
