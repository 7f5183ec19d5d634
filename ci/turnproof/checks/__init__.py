"""The kinds of check: each is its syntax in a scenario, and a pure function from a trace to what is wrong.

It does no I/O, and knows nothing of hosts, agents or models.
"""
