"""The programs that run a tool loop: the Driver protocol, and one driver for each.

It knows nothing of hosts, scenarios or checks.
"""
