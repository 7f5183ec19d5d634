"""The real models that an invocation or a server uses, by name."""

import asyncio
from collections.abc import Iterable, Mapping

from turnproof.errors import UsageError
from turnproof.models.names import SCRIPTED, ModelName
from turnproof.models.provider import Provider
from turnproof.settings import COMPATIBLE, Settings, Vendor


def vendors_for(models: Iterable[str], base_url: str | None, settings: Settings) -> dict[str, Vendor]:
    """The vendors, with --base-url given to the one that it is meant for. A key goes to no other's server."""
    vendors = settings.all_vendors
    named = sorted({ModelName.parse(model, vendors).vendor for model in models} - {SCRIPTED})
    if not base_url or not named:
        return vendors
    if len(named) > 1 and COMPATIBLE not in named:
        raise UsageError(
            f"--base-url would be sent the keys of {' and '.join(named)}. "
            "Name one vendor, or give each its `base_url` under `vendors` in the settings."
        )
    meant = COMPATIBLE if COMPATIBLE in named else named[0]
    return vendors | {meant: vendors[meant].model_copy(update={"base_url": base_url})}


class Providers:
    """Opens each model once. The models of one vendor share its limit on concurrent requests."""

    def __init__(self, vendors: Mapping[str, Vendor], contexts: Mapping[str, int] | None = None) -> None:
        self._vendors = vendors
        self._contexts = contexts or {}
        self._opened: dict[str, Provider] = {}
        self._slots = {
            name: asyncio.Semaphore(vendor.max_requests)
            for name, vendor in vendors.items()
            if vendor.max_requests
        }

    def get(self, model: str) -> Provider:
        """Raises UsageError for a bad name or address, and Fault for a key that is missing or was refused."""
        if model not in self._opened:
            name = ModelName.parse(model, self._vendors)
            vendor, slots = self._vendors[name.vendor], self._slots.get(name.vendor)
            context = self._contexts.get(name.text) or self._contexts.get(name.bare)
            self._opened[model] = Provider(name, vendor, slots=slots, context=context)
        self._opened[model].require_accepted()
        return self._opened[model]

    @property
    def limits_requests(self) -> bool:
        return any(provider.name.vendor in self._slots for provider in self._opened.values())

    async def aclose(self) -> None:
        """Close the connections. A later request opens new ones."""
        for provider in self._opened.values():
            await provider.aclose()
