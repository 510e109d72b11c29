"""Which formulas are pasted ones, and what they say in plain words."""

import re
from collections.abc import Callable, Container
from contextlib import suppress

from boundcheck.errors import BoundcheckError
from boundcheck.formula.notation.characters import is_typeset, without_scripts
from boundcheck.formula.notation.reader import Reader
from boundcheck.formula.notation.scanner import Scanner, check_escapes, is_latex
from boundcheck.formula.notation.spelling import Spelling
from boundcheck.formula.notation.symbols import Symbols
from boundcheck.formula.sorts import NUMBER, Vocabulary
from boundcheck.formula.syntax import NAME

# No plain formula has any of these, so none changes its meaning.
_PASTED = re.compile(r"[\\${}|[]|\^\s*\*|(?<=\w)\*\s*(?:[),<>=^/]|\Z)|[^\0-\x7f\w\s]")


def is_pasted(text: str, names: Container[str]) -> bool:
    words = () if text.isascii() else re.findall(NAME, text)
    return bool(_PASTED.search(text)) or any(not word.isascii() and word not in names for word in words)


def translate(text: str, vocabulary: Vocabulary, where: str, is_vector: Callable[[str], bool] = lambda _: False) -> str:
    check_escapes(text, where)
    return Reader(text, vocabulary, where, is_vector).formula()


def names_pasted(text: str) -> list[str]:
    """The names in a formula that has no vocabulary yet, as far as it can be read."""
    words = [without_scripts(word) for word in re.findall(rf"(?<![\w.])({NAME})\b(?!\s*\()", text)]
    plain = [word for word in words if word and not is_typeset(word) and word not in ("e", "pi")]
    reader = Reader(text, Vocabulary(dict.fromkeys([] if is_latex(text) else plain, NUMBER)), "", lambda _: False, True)
    with suppress(BoundcheckError):
        reader.formula()
    return reader.names


def plain_name(text: str, vocabulary: Vocabulary) -> str:
    r"""The name that η, \eta or w_0 stands for, known or not. What is no name comes back as it was."""
    if text in vocabulary.names or len(text) > 200:
        return text
    symbols = Symbols(scanner := Scanner(text, vocabulary.names, "a name"), vocabulary, open=False)
    token, is_word = scanner.peek(), text.isascii() and re.fullmatch(NAME, text)
    if is_word:
        return symbols.name(Spelling.of(text), "", token) or text
    if not (stem := symbols.stem()):
        return text
    spelling = symbols.marked(stem[0])
    spelling = spelling.with_parts(["star"] if scanner.take("*") else [])
    return text if scanner.peek().text else symbols.name(spelling, "", token) or spelling.name
