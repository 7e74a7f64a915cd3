"""Units, in a column's name and in a row of their own."""

import re
import unicodedata

from features.tables.cells import is_missing, is_number
from features.tables.names import fold, trim

_SI = "m|g|s|A|K|N|Nm|Pa|J|W|Wh|V|VA|Hz|Ω|[oO]hms?|bar|l|L|rad|S|C|F|T"
_OTHER = (
    "%|‰|°|°[CF]|deg ?[CF]?|degrees?|min|sec|h|hr|rpm|rev|U|dB|dBA|in|inch|mil|thou|ft|lbf?|kgf|psi|ppm|hp"
    "|kp|gf|Stk|pcs|parts?|counts?|cycles?|pass|stroke|tooth|microns?|H[RVB][A-C]?|sfm|ipm|a\\.u\\."
)
_FACTOR = rf"(?:(?:da|[nuμmcdhkMG])?(?:{_SI})|(?i:{_OTHER}))(?:\^?[-−][1-4]|\^[2-4]|(?<=[ms])[2-4])?"
_UNIT = re.compile(rf"(?:1/)?{_FACTOR}(?:[/*·. ]{_FACTOR}){{0,4}}")
_ANY_CASE = re.compile(_UNIT.pattern, re.IGNORECASE)
_WITH_UNIT = re.compile(r"(.+?)(?:\[([^\[\]]*)\]|\(([^()]*)\))", re.DOTALL)


def split_unit(name: str) -> tuple[str, str]:
    """`Fn [N]` or `Fn (N)` as the folded name without blanks, and the unit. `Fn (max)` has no unit."""
    match = _WITH_UNIT.fullmatch(trim(name))
    if match and (match[3] is None or _ANY_CASE.fullmatch(fold(match[3]))):
        return fold(match[1]).replace(" ", ""), match[2] or match[3] or ""
    return fold(name).replace(" ", ""), ""


def unit_key(unit: str) -> str:
    """Spellings of one unit get one key. Case is ignored, except that mW is not MW."""
    key = fold(unit).replace(" ", "").replace("μ", "u")
    is_mega = re.match(r"\s*M[WNVJ]", unit)
    return f"mega {key}" if is_mega else key


def is_bracketed(cell: str) -> bool:
    """Whether the whole cell is in brackets, as `[N]` and `(mm)` are."""
    return cell[:1] + cell[-1:] in ("[]", "()") and not is_missing(cell)


def bare_unit(cell: str) -> str:
    """The unit without its brackets; "" where the cell says that there is none."""
    unit = cell[1:-1].strip() if is_bracketed(cell) else cell
    return "" if is_missing(unit) else unit


def is_unit(cell: str) -> bool:
    """Anything but a number in brackets, or a unit that shops use."""
    if is_bracketed(cell):
        return cell == "[1]" or not is_number(cell[1:-1])
    return len(cell) < 30 and bool(_UNIT.fullmatch(unicodedata.normalize("NFKC", cell)))
