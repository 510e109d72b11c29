"""Formulas as papers write them, in LaTeX or in Unicode, translated to plain ones for the one parser."""
