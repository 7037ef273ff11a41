"""What a run's ledger tells a person."""
