"""A run's values, kept by digest, with the sensitive ones apart from what may be shown."""
