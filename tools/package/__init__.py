"""Makes ebm's wheel and its Debian package. docs/packages.md explains them."""
