"""Unicode mathematics, rewritten as the LaTeX that it stands for."""

import re
import unicodedata
from collections.abc import Container, Iterator

from boundcheck.formula.syntax import NAME

GLUE = "\N{ZERO WIDTH SPACE}"  # ends a command without putting a space after it
GREEK = {
    letter: name.title() if letter.isupper() else name
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
} | {"ℓ": "ell"}

_SIGNS = {
    **dict.fromkeys("−–‐‑", "-"),
    **dict.fromkeys("×·⋅∙•", r"\cdot"),
    **dict.fromkeys("÷∕⁄", "/"),
    **dict.fromkeys("≤⩽≦", "<="),
    **dict.fromkeys("≥⩾≧", ">="),
    **dict.fromkeys("‖∥", r"\|"),
    **dict.fromkeys("′’", "'"),
    **dict(zip("≠∣ˆ\N{INVISIBLE TIMES}", ("!=", "|", "^", " "), strict=True)),
    **dict(zip("√∇∑∈∆¬", (r"\surd", r"\nabla", r"\sum", r"\in", r"\Delta", r"\neg"), strict=True)),
    **dict(zip("⟨⟩⌊⌋⌈⌉", (r"\langle", r"\rangle", r"\lfloor", r"\rfloor", r"\lceil", r"\rceil"), strict=True)),
    **{letter: "\\" + name for letter, name in GREEK.items()},
}
# Straight after a letter, and elsewhere. A PDF loses the height at which they stood.
_AFTER_A_LETTER = {"∗": ("^*", "*"), "⋆": ("^*", "*"), "∞": (r"_\infty" + GLUE, r"\infty" + GLUE)}
_ACCENTS = {
    "\N{COMBINING MACRON}": r"\bar",
    "\N{COMBINING OVERLINE}": r"\bar",
    "\N{COMBINING CIRCUMFLEX ACCENT}": r"\hat",
    "\N{COMBINING TILDE}": r"\tilde",
}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_WORD = re.compile(rf"(?<![^\W\d]){NAME}")


def as_latex(text: str, names: Container[str]) -> tuple[str, list[int]]:
    """The LaTeX, and for each of its characters the place that it came from. These names stay as they are."""
    pieces = list(_pieces(text, names))
    return "".join(piece for piece, _ in pieces), [place for piece, place in pieces for _ in piece] + [len(text)]


def script_of(character: str) -> str:
    """^ for a superscript, _ for a subscript, and otherwise nothing."""
    return _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")


def without_scripts(word: str) -> str:
    return word[: next((place for place, character in enumerate(word) if script_of(character)), len(word))]


def is_typeset(word: str) -> bool:
    """Whether it has letters that are others in a mathematical font."""
    return unicodedata.normalize("NFKC", word) != word


def _pieces(text: str, names: Container[str]) -> Iterator[tuple[str, int]]:
    place = 0
    while place < len(text):
        character, end = text[place], place + 1
        word = found[0] if (found := _WORD.match(text, place)) else ""
        if not word.isascii() and (kept := next((w for w in (word, without_scripts(word)) if w in names), "")):
            piece, end = kept, place + len(kept)
        elif script := script_of(character):
            while end < len(text) and script_of(text[end]) == script:
                end += 1
            piece = script + "{" + "".join(map(_letter, text[place:end])) + "}"
        elif character in _AFTER_A_LETTER:
            before = text[place - 1] if place else " "
            piece = _AFTER_A_LETTER[character][not (before.isalpha() or script_of(before))]
        else:
            letter, *accents = list(unicodedata.normalize("NFD", character))
            if not (accents and _ACCENTS.keys() >= {*accents}):
                letter, accents = character, []
            while text[end : end + 1] in _ACCENTS:
                accents, end = [*accents, text[end]], end + 1
            piece = "".join(_ACCENTS[accent] + "{" for accent in accents) + _letter(letter) + "}" * len(accents)
        yield piece, place
        place = end


def _letter(character: str) -> str:
    if character.isascii():
        return character
    if character in _SIGNS:
        return _SIGNS[character] + GLUE * _SIGNS[character][-1].isalpha()
    if unicodedata.category(character) == "Cf":  # soft hyphens, and marks of no width
        return ""
    plain, title = unicodedata.normalize("NFKC", character), unicodedata.name(character, "")
    if "VULGAR FRACTION" in title:
        return r"\frac{" + plain.replace("⁄", "}{") + "}"
    if plain == character or "FRAKTUR" in title or "BLACK-LETTER" in title or (" " in plain and plain.strip()):
        return character
    font = r"\mathbb" if "DOUBLE-STRUCK" in title else r"\mathcal" if re.search(r"\bSCRIPT", title) else ""
    return f"{font}{{{plain}}}" if font else "".join(map(_letter, plain))
