"""What callers use: `Runtime`, `run`, `preview` and `simulate`, and the admission of a run."""
