"""Measures `ebm identify` on Debian's and conda-forge's packages, and fits its confidence."""
