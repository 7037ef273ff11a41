"""The strategies: `mcts` and `tot` by the English rules, with or without a model's advice; `direct`; `hiplan`."""
