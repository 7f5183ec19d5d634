"""The files that users write, scenarios and settings: their schema, and how they are found, read and bound.

It runs no agent.
"""
