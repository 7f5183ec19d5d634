"""Everything between an agent and its model: wire dialects, the client, scripts and the endpoint.

It knows nothing of agents, hosts or scenarios.
"""
