#!/bin/sh
# Prints a version, as `git describe` writes it, in a form that dpkg sorts in the order of the commits.
#
# Commits after a tag get a plus, which sorts after it: 1.2.3-4-gabc1234 becomes 1.2.3+4.gabc1234.
# A pre-release gets a tilde, which sorts before the release: 1.2.3-rc.1 becomes 1.2.3~rc.1.
echo "$1" | sed -E -e 's/-dirty$/+0dirty/' -e 's/-([0-9]+)-(g[0-9a-f]+)/+\1.\2/' -e 's/-/~/g'
