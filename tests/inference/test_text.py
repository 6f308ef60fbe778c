import cv2
import numpy as np
import pytest

from edge_app.inference.regions import Region
from edge_app.inference.text import ALPHABET, WIDE_GAP, TextReader, as_read


def test_text_is_read_in_capitals_with_no_accents_and_nothing_unknown():
    assert as_read(" Août  2027年 (€3,49) ผลิต 까지") == "AOUT 2027年 €3,49 까지"
    assert len(set(ALPHABET)) == len(ALPHABET)


@pytest.mark.parametrize(
    ("words", "read"), [({"Keep cool 250g": 20}, "KEEP COOL 250G"), ({"$12.90": 20, "each": 230}, f"$12.90{WIDE_GAP}EACH")]
)  # fmt: skip
def test_any_short_line_is_read_with_its_gaps_and_places(analyzer, words, read):
    image = np.full((80, 380, 3), 230, np.uint8)
    for text, x in words.items():
        cv2.putText(image, text, (x, 50), cv2.FONT_HERSHEY_SIMPLEX, 1, (30, 30, 30), 2, cv2.LINE_AA)
    reader = TextReader(analyzer.task("expiry").reader)
    (line,) = reader(cv2.GaussianBlur(image, (0, 0), 0.7), [Region.of((0, 29, 380, 50))])
    assert line.text == read and abs(line.span(0, 3).box[0] - 20) < 12
