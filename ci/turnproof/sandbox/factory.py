"""The one place where a sandbox is built."""

from turnproof.sandbox import landlock
from turnproof.sandbox.local import LocalSandbox
from turnproof.sandbox.policy import Policy
from turnproof.sandbox.protocol import Sandbox


def open_sandbox(policy: Policy) -> Sandbox:
    return LocalSandbox(policy)


def available_protections() -> tuple[str, ...]:
    """What a sandbox can enforce on this machine. Empty where it can enforce nothing."""
    return landlock.protections()
