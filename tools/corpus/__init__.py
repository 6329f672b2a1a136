"""Builds the training corpus from Debian packages. docs/corpus.md is the manual."""
