"""Sizes and rates as people write them."""

import math
import re

from ..errors import OptionError

_AMOUNT = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*(?:([kmgt])(i?))?(.*)", re.IGNORECASE)


def parse_rate(text: str | float, name: str) -> float:
    """Bits a second, from 9600, 256k, 10M or 1.2 Gbit/s."""
    value, unit = _amount(text)
    # A capital B means bytes, and a silent factor of 8 would be worse than a refusal.
    if unit.lower() not in ("", "bit", "bits", "bit/s", "bits/s") and unit not in ("b", "b/s", "bps"):
        value = math.nan
    if not 1 <= value < math.inf:
        raise OptionError(f"{name} takes bits a second, such as 9600, 256k or 10M, and not {text!r}")
    return value


def parse_size(text: str | float, name: str) -> int:
    """Bytes, from 16000, 500M, 2GB or 64KiB."""
    value, unit = _amount(text)
    if unit.lower() not in ("", "b", "bytes") or not 1 <= value < math.inf:
        raise OptionError(f"{name} takes bytes, such as 16000, 500M or 2G, and not {text!r}")
    return round(value)


def _amount(text: str | float) -> tuple[float, str]:
    if not (match := _AMOUNT.fullmatch(str(text).strip())):
        return math.nan, ""
    number, prefix, binary, unit = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return float(number) * (1024 if binary else 1000) ** power, unit.strip()


def with_prefix(value: float, unit: str) -> str:
    """Such as 3.21 MB."""
    power = min(max(int(math.log10(max(value, 1) * 1.0005) // 3), 0), 4)
    return f"{value / 1000**power:.3g} {('', 'k', 'M', 'G', 'T')[power]}{unit}"
