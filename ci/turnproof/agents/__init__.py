"""The programs that run a tool loop, one driver for each, and the sandbox that holds them.

It knows nothing of hosts, scenarios or checks.
"""
