"""GTINs, the numbers that retail barcodes carry."""

GTIN_LENGTHS = (8, 12, 13, 14)


def check_digit(body: str) -> str:
    """The digit that completes `body`. From the right, digits weigh 3, 1, 3 and so on, and all must sum to a ten."""
    total = sum(int(digit) * (1 if place % 2 else 3) for place, digit in enumerate(reversed(body)))
    return str(-total % 10)


def normal_gtin(text: str) -> str | None:
    """13 digits, 8 for EAN-8 or 14 for a case code; None unless `text` is a GTIN with a right check digit."""
    if not (text.isascii() and text.isdigit() and len(text) in GTIN_LENGTHS):
        return None
    if check_digit(text[:-1]) != text[-1]:
        return None
    significant = text.lstrip("0")
    return significant.zfill(8 if len(significant) <= 8 else 13)
