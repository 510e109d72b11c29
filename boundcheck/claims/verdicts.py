"""What can be said of a claim."""

from typing import Literal, get_args

Verdict = Literal["holds", "violated", "not-refuted", "not-applicable"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
