"""The one place where a file's bytes become text."""

from nodulekit.errors import InputError

# Ids and numbers are too little prose to tell more code pages apart.
ENCODINGS = ("utf_8", "utf_16", "cp1252", "cp1251", "gb18030")


def decoded(data: bytes, source: object) -> str:
    if data.isascii() and b"\0" not in data:
        return data.decode("ascii")
    from charset_normalizer import CharsetMatch, from_bytes

    def rank(match: CharsetMatch) -> tuple[bool, float, bool, float, str]:
        name = min(match.could_be_from_charset, key=ENCODINGS.index)
        return not name.startswith("utf"), match.chaos, name != "cp1252", -match.coherence, name

    # The library judges by a few samples, which would miss the one accent in a long table.
    telling = (line for line in data.splitlines() if not line.isascii())
    sample = data if b"\0" in data else b"\n".join(telling)
    matches = from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=100)
    if not matches:
        raise InputError(f"{source} is not text that can be read; save it again as UTF-8")
    return data.decode(min(map(rank, matches))[-1]).removeprefix("\ufeff")
