"""Scenario files: their schema, and how they are found, read, and filled with an attempt's values.

It runs no agent.
"""
