"""Finding a run's sensitive values, and masking them wherever they would be shown."""
