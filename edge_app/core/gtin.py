def check_digit(body: str) -> str:
    return str(-sum(int(digit) * (1 if place % 2 else 3) for place, digit in enumerate(reversed(body))) % 10)


def normal_gtin(text: str) -> str | None:
    """13 digits, 8 for EAN-8 or 14 for a case code; None unless `text` is a GTIN with a right check digit."""
    if not (text.isascii() and text.isdigit() and len(text) in (8, 12, 13, 14) and check_digit(text[:-1]) == text[-1]):
        return None
    digits = len(text.lstrip("0"))
    return text.zfill(14)[-(8 if digits <= 8 else max(digits, 13)) :]
