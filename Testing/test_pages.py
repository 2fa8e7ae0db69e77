import re
from collections import Counter
from pathlib import Path

from nodulekit import pages


def test_no_page_restyles_a_class_of_another():
    """All pages share one style sheet, so a second rule for a name can hide a page's pictures."""
    style = Path(pages.__file__).with_suffix(".css").read_text("utf-8")
    selectors = Counter(re.findall(r"^(\.[^{]*) \{", style, re.M))
    assert selectors[".sheet"] == 1
    assert [name for name, count in selectors.items() if count > 1] == []
