"""What a model's tokens cost: by the settings' `prices`, or else by genai-prices, which works offline."""

from turnproof.models.names import ModelName
from turnproof.settings import VENDORS, Settings, Vendor
from turnproof.verdict import Usage


def cost_of(name: ModelName, usage: Usage, vendor: Vendor, settings: Settings) -> float | None:
    """In US dollars. None when the price is unknown. A price holds for every thinking level."""
    if price := settings.prices.get(name.text) or settings.prices.get(name.bare):
        return price.of(usage)
    own = name.vendor in VENDORS and VENDORS[name.vendor].base_url
    if not (own or (vendor.base_url or "").startswith("https://")):
        return None
    import genai_prices  # It takes 0.25 s, and a local server has no price.

    tokens = genai_prices.Usage(
        input_tokens=max(usage.input, usage.cached + usage.cache_writes),
        output_tokens=usage.output,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.cache_writes,
    )
    try:
        if own:
            return float(genai_prices.calc_price(tokens, name.name, provider_id=name.vendor).total_price)
        return float(genai_prices.calc_price(tokens, name.name, provider_api_url=vendor.base_url).total_price)
    except LookupError:
        return None
