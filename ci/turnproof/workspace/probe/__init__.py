"""The probe, which finds out whether an agent's validation could have failed.

It repeats the agent's shell call from the state that the call had: on the work, and on a wrong version.
"""
