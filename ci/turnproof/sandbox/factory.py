"""The one place where a sandbox is built."""

from turnproof.sandbox import namespaces
from turnproof.sandbox.confinement import protections
from turnproof.sandbox.local import LocalSandbox
from turnproof.sandbox.policy import Policy
from turnproof.sandbox.protocol import Sandbox


def open_sandbox(policy: Policy) -> Sandbox:
    return LocalSandbox(policy, namespaces=policy.confined and namespaces.available())


def available_protections() -> tuple[str, ...]:
    """What a sandbox can enforce on this machine. Empty where it can enforce nothing."""
    return protections(namespaces=namespaces.available())
