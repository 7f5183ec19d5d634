"""The kinds of check, and grading. A check is its syntax, the evidence that it needs, and a rule on a trace.

It does no I/O, and knows nothing of hosts, agents or models.
"""
