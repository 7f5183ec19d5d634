"""Every text that the host sends to a model, its rendering, and the ledger of its versions.

This package knows nothing of agents, models or the host.
"""
