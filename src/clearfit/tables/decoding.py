"""Text in any encoding, as UTF-8."""

import codecs

import chardet

from clearfit.errors import UserError, quoted

_EVIDENCE = 2_000_000  # Bytes


def to_utf8(data: bytes, name: str, encoding: str | None) -> tuple[bytes, str]:
    """The text without a byte-order mark, and the encoding that it had."""
    encoding = encoding or _detect_encoding(data)
    if encoding is None or data[257:263] in (b"ustar\0", b"ustar "):
        raise UserError(
            f"{name} is not a text file. Save it as CSV, or name its encoding with --encoding."
        )
    try:
        is_utf8 = codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig")
        if not (is_utf8 and data.isascii()):
            text = data.decode(encoding)
            data = data if is_utf8 else text.encode(errors="replace")
    except LookupError:
        raise UserError(f"--encoding {quoted(encoding)} is unknown. Try utf-8 or gbk.") from None
    except UnicodeError:
        raise UserError(
            f"{name} is not {encoding} text. Name its encoding with --encoding, such as gbk."
        ) from None
    return data.removeprefix(codecs.BOM_UTF8), encoding.lower()


def _detect_encoding(data: bytes) -> str | None:
    # The first accent may come late, so the evidence reaches past it.
    starts = range(0, len(data), _EVIDENCE)
    accent = next((at for at in starts if not data[at : at + _EVIDENCE].isascii()), 0)
    era = chardet.EncodingEra.MODERN_WEB  # No DOS or mainframe code pages.
    return chardet.detect(data, encoding_era=era, max_bytes=accent + 2 * _EVIDENCE)["encoding"]
