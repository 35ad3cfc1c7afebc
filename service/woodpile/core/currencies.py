"""Currencies, each known by its code and its number of decimal places."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeAlias

from woodpile.errors import Invalid, quoted

Currencies: TypeAlias = Mapping[str, int]

MAX_DECIMALS = 18
# With more than this, an ordinary stake may not fit in 64 bits.
_ROOMY_DECIMALS = 9
COARSER_UNIT = "count a coin with many decimals in a coarser unit, as in --currency GWEI=0"

_SETTING = re.compile(r"([A-Z][A-Z0-9]{1,11})\s*[=:]\s*([0-9]{1,2})")

# Every code that a release has known, by its decimals. ISO 4217 drops a currency that is withdrawn,
# but rule sets and logs still name it. So add to this, and never remove or move a code.
_EVER_KNOWN = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    2: """
        AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV BRL BSD BTN BWP BYN
        BZD CAD CDF CHE CHF CHW CNY COP COU CRC CUC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP
        GBP GEL GHS GIP GMD GTQ GYD HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK
        LBP LKR LRD LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK
        NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP
        STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USD USN UYU UZS VED VES WST XAD XCD XCG
        YER ZAR ZMW ZWG ZWL
    """,
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}


@cache
def iso_currencies() -> Currencies:
    """Return ISO 4217's currencies, past and present, except those like gold with no decimals."""
    import iso4217  # Reading its table takes 40 ms, which commands that need no money are spared.

    listed = {each.code: each.exponent for each in iso4217.Currency if each.exponent is not None}
    return listed | {code: n for n, codes in _EVER_KNOWN.items() for code in codes.split()}


def with_added(settings: Iterable[str]) -> Currencies:
    """Return ISO 4217's currencies, with those written as `BTC=8` added or changed."""
    currencies = dict(iso_currencies())
    for setting in settings:
        for text in filter(None, map(str.strip, setting.split(","))):
            match = _SETTING.fullmatch(text.upper())
            if not match or int(match[2]) > MAX_DECIMALS or match[1] == "DEFAULT":
                raise Invalid(
                    f"{quoted(text)} is not CODE=DECIMALS: 2 to 12 letters and digits,"
                    f" then 0 to {MAX_DECIMALS}, as in BTC=8; {COARSER_UNIT}"
                )
            currencies[match[1]] = int(match[2])
    return currencies


def unit_hint(code: str, decimals: int) -> str:
    """Return advice to append to the refusal of an amount that is too large, if any applies."""
    return f"; {code} has {decimals} decimals: {COARSER_UNIT}" if decimals > _ROOMY_DECIMALS else ""
