"""Turns a policy into the mounts, Landlock rules and filters that enforce it on this machine."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from turnproof.sandbox import landlock, seccomp
from turnproof.sandbox.launcher.messages import Confinement, View
from turnproof.sandbox.launcher.view import DEVICES
from turnproof.sandbox.policy import FIXED_ROOT, FOLDERS, Policy
from turnproof.sandbox.readable import SETTINGS, links_to, machine, readable_trees

_KERNEL = ("/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm")
_OWN_DEVICES = ("/dev/pts", "/dev/shm")
_PROTECTIONS = (*landlock.PROTECTIONS, "metadata", "namespaces")


def protections(*, namespaces: bool, network: bool = False) -> tuple[str, ...]:
    """What is enforced. Empty where there is no Landlock."""
    if not landlock.abi():
        return ()
    given = set(_PROTECTIONS if namespaces else filter(landlock.has, landlock.PROTECTIONS))
    if _refuses_unix_sockets(namespaces, network):
        given = given | {"sockets"} if seccomp.AVAILABLE else given - {"sockets"}
    if network:
        given -= {"ports", "udp"}
    return tuple(name for name in _PROTECTIONS if name in given)


def confinement_for(
    policy: Policy, grants: Collection[Path], ports: Collection[int], *, namespaces: bool
) -> Confinement:
    own_loopback, filters_ports = namespaces and not policy.network, not namespaces and not policy.network
    readable = (*map(str, readable_trees(grants, policy)), *_KERNEL)
    writable = [*(str(policy.inside(folder)) for folder in policy.writable), *DEVICES]
    listed = [str(SETTINGS)]  # Under root, it is granted entry by entry.
    if namespaces:
        writable += _OWN_DEVICES
        listed += ["/dev", str(policy.inside(policy.root))]
    rights = {landlock.READ: readable, landlock.LIST: listed, landlock.write_rights(): writable}
    roots = (policy.root, *policy.replaced.values())
    return Confinement(
        name=str(policy.replaced),
        view=_view(policy, readable, grants) if namespaces else None,
        ruleset=landlock.ruleset(
            network=filters_ports, abstract_sockets=not own_loopback, signals=not namespaces
        ),
        paths=tuple((right, tuple(paths)) for right, paths in rights.items()),
        ports=tuple(sorted(ports)) if filters_ports and landlock.has("ports") else (),
        seccomp=seccomp.refusals(
            unchecked_tcp=filters_ports,
            unix_sockets=_refuses_unix_sockets(namespaces, policy.network),
            setuid=not namespaces,
        ),
        # A root that is a link leads to an overlay.
        renames=seccomp.renames() if policy.fixed_root and any(map(os.path.islink, roots)) else b"",
    )


def _refuses_unix_sockets(namespaces: bool, network: bool) -> bool:
    """Where sockets outside cannot be told from the attempt's own, no Unix socket may be made at all."""
    if namespaces:
        # Abstract sockets belong to the network. Landlock closes them from the same ABI as signals.
        return network and not landlock.has("signals")
    return not landlock.has("sockets")


def _view(policy: Policy, readable: tuple[str, ...], grants: Collection[Path]) -> View:
    links = dict(machine().links) | {link: to for path in sorted(grants) for link, to in links_to(path)}
    if policy.fixed_root:  # A driver may give the agent a path as turnproof knows it.
        links[str(policy.root)] = str(FIXED_ROOT)
    else:
        links |= dict(links_to(policy.root.absolute()))
    covers = tuple((str(shown), str(covered)) for shown, covered in policy.covers)
    return View(
        tuple(_folders(policy)),
        readable,
        tuple(links.items()),
        not landlock.has("sockets"),
        covers,
        machine().expected,
    )


def _folders(policy: Policy) -> Iterator[tuple[str, str]]:
    root = os.path.realpath(policy.root)
    seen = str(FIXED_ROOT) if policy.fixed_root else root
    replaced = {name: f"{os.path.realpath(other)}/{name}" for name, other in policy.replaced.items()}
    yield replaced.get("tmp", f"{root}/tmp"), "/tmp"
    if seen.startswith("/tmp/"):  # Landlock lets all that is under /tmp be written.
        yield from ((f"{root}/{name}", f"{seen}/{name}") for name in FOLDERS)
    else:
        yield root, seen
    yield from ((folder, f"{seen}/{name}") for name, folder in replaced.items())
