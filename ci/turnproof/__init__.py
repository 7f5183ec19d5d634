"""Prove in CI that a coding agent did the work its prompt demands, and that the proof can fail."""
