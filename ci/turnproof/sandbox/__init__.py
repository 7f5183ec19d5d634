"""Runs processes within a policy, and ends them together.

`protocol` is what the rest of turnproof uses, and `factory` is the one place where a sandbox is built. This
package knows nothing of agents, hosts or scenarios.
"""
