"""The runtime around agents: threads, the backlog, workers, delegation and validation, stored in SQLite.

It knows nothing of scenarios or checks. It is a product that the runner tests from outside.
"""
