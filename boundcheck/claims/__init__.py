"""Statements about SGD: the names they may use, their files, and the catalogue."""
