"""A run's values as plain JSON, kept by digest."""
