"""Invisible characters, in prose and in values."""

import json
import sys
import unicodedata

import pytest

from asklater.domain.text import one_line, prose, visible


@pytest.mark.parametrize(
    "text", ["هل ننشر\u200f v2\u200e؟", "ลบ\u200bไฟล์", "Daten\xadbank", "می\u200cخواهم", "👩\u200d💻 ⚠\ufe0f"]
)
def test_prose_reads_normally_and_a_value_hides_nothing(text):
    assert prose(text) == one_line(text, 99) == text
    assert "\\u" in visible(text) == one_line(text, 99, exact=True)


@pytest.mark.parametrize("character", "\x1b\x9b\u202e\u2067\u2028\U000e0041")
def test_prose_holds_no_control_code_or_override(character):
    assert prose(character).isascii() and prose(character).isprintable()


def test_every_blank_and_control_character_in_a_value_is_spelled_as_json_would_read_it():
    everything = map(chr, range(sys.maxunicode + 1))
    unseen = [each for each in everything if unicodedata.category(each) in ("Cc", "Cf", "Zs", "Zl", "Zp")]
    # These format characters have a glyph, or lay out hieroglyphs.
    drawn = ("ARABIC NUMBER", "ARABIC SIGN", "ARABIC FOOT", "ARABIC END", "ARABIC DISP", "ARABIC P")
    drawn += ("SYRIAC", "KAITHI", "EGYPTIAN")
    text = "".join(c for c in unseen if c not in "\t\n" and not unicodedata.name(c, "").startswith(drawn))
    assert visible(text).isascii() and visible(text).isprintable()
    assert json.loads(f'"{visible(text)}"') == text
    assert visible("a\r\nb") != visible("a\nb")
