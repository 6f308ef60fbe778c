"""Inkjet coders' dot patterns: 5 x 7 in the shapes that makers vary, and 5 x 5. Rows are base-32 digits."""

import numpy as np

from edge_app.core.arrays import Array

SEVEN = {
    "0": "ehhhhhe ehjlphe 4ahhha4 ehhhhhe 6999996", "1": "4c4444e 4c44444 4ck444v c44444e 26a2222",
    "2": "eh1248v eh1eggv eh168gv u11eggv", "3": "v2421he eh161he u11e11u v1261he",
    "4": "26aiv22 gggiv22 248iv22 hhhv111", "5": "vgu11he vggu11u vggu1he", "6": "68guhhe ehguhhe egguhhe 248uhhe",
    "7": "v124888 v1248gg v122444 vh12444", "8": "ehhehhe", "9": "ehhf12c ehhf1he ehhf11e ehhf248",
    "A": "ehhvhhh 4ahhvhh", "B": "uhhuhhu u99e99u", "C": "ehggghe", "D": "uhhhhhu sihhhis u99999u", "E": "vgguggv",
    "F": "vgguggg", "G": "ehgnhhf ehggjhe", "H": "hhhvhhh", "I": "e44444e", "J": "72222ic 1111hhe", "K": "hikokih",
    "L": "ggggggv", "M": "hrllhhh hrlhhhh", "N": "hhpljhh", "O": "ehhhhhe", "P": "uhhuggg", "Q": "ehhhlid",
    "R": "uhhukih", "S": "fgge11u ehge1he", "T": "v444444", "U": "hhhhhhe", "V": "hhhhha4 hhhaa44",
    "W": "hhhllla hhhllrh", "X": "hha4ahh", "Y": "hha4444", "Z": "v1248gv", " ": "0000000", ".": "00000cc 0000004",
    "/": "01248g0 1224488 11248gg", "-": "000v000 000e000", ":": "0cc0cc0 0040400", ",": "0000c48 0000448",
}  # fmt: skip
FIVE = {
    "0": "ehhhe", "1": "4c44e", "2": "u1egv", "3": "u1e1u", "4": "iiv22 6aiv2", "5": "vgu1u", "6": "eguhe",
    "7": "v1248", "8": "ehehe", "9": "ehf1e", "B": "uhuhu", "E": "vgugv", "F": "vgugg", "G": "fgjhe", "M": "hrlhh",
    "P": "uhugg", "X": "ha4ah", "/": "1248g", ":": "04040", "A": "ehvhh", "R": "uhuih", "S": "fge1u", "N": "hpljh",
}  # fmt: skip


def has_dots(character: str) -> bool:
    return character.upper() in SEVEN


def dot_glyph(character: str, variant: int, rows: int) -> Array:
    """`rows` is 5, 7 or 9; the taller grid repeats the straight parts of the 7-row shape."""
    own = rows == 5 and character in FIVE
    shapes = (FIVE if own else SEVEN)[character.upper()].split()
    grid = np.array(
        [[int(row, 32) >> bit & 1 for bit in range(4, -1, -1)] for row in shapes[variant % len(shapes)]], np.uint8
    )
    return grid if own or rows == 7 else grid[[0, 1, 3, 5, 6] if rows == 5 else [0, 1, 1, 2, 3, 4, 5, 5, 6]]
