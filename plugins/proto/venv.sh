# Sourced from the repository's root: puts the pinned Python tools on the PATH.
venv=$PWD/.cache/venv
if ! cmp -s plugins/proto/requirements.txt "$venv/requirements.txt"; then
	python3 -m venv "$venv"
	"$venv/bin/pip" install --quiet --disable-pip-version-check -r plugins/proto/requirements.txt
	cp plugins/proto/requirements.txt "$venv/"
fi
PATH=$venv/bin:$PATH
