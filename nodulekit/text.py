"""The one place where a file's bytes become text."""

from nodulekit.errors import InputError

# Ids and numbers are too little prose to tell code pages apart. So there is only one, and the
# library gets no sample to judge by: a file is in the first of these in which it is valid.
ENCODINGS = ("ascii", "utf_8", "utf_16", "cp1252")


def decoded(data: bytes, source: object) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(data, steps=1, chunk_size=1, threshold=100, cp_isolation=list(ENCODINGS))
    if not found:
        raise InputError(f"{source} is not text that can be read; save it again as UTF-8")
    return str(found.best())
