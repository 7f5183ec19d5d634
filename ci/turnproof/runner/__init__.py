"""Plans attempts, and runs them against a host from outside. Start reading at `attempt.py`."""
