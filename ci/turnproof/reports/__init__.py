"""Verdicts in; JUnit, the summary, the page, statistics and comparisons out.

It knows nothing of hosts, agents or models.
"""
