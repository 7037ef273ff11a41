"""ARC grids: find the transforms that turn each training input into its output."""
