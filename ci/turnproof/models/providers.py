"""The real models that an invocation or a server uses, by name."""

import asyncio
from collections.abc import Mapping

from turnproof.models.names import ModelName
from turnproof.models.provider import Provider
from turnproof.settings import Vendor


class Providers:
    """Opens each model once. The models of one vendor share its limit on concurrent requests."""

    def __init__(self, vendors: Mapping[str, Vendor], base_url: str | None = None) -> None:
        self._vendors = vendors
        self._base_url = base_url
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
            self._opened[model] = Provider(name, vendor, base_url=self._base_url, slots=slots)
        self._opened[model].require_accepted()
        return self._opened[model]

    @property
    def limits_requests(self) -> bool:
        return any(provider.name.vendor in self._slots for provider in self._opened.values())

    async def aclose(self) -> None:
        """Close the connections. A later request opens new ones."""
        for provider in self._opened.values():
            await provider.aclose()
