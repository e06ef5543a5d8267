# Sourced by the other scripts: makes .venv with bandhpc, pip's MPICH and the extras named in $1, and enters it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -x .venv/bin/python ] || "${PYTHON:-python$(<.python-version)}" -m venv .venv
source .venv/bin/activate
python -m pip install --quiet --disable-pip-version-check --editable ".[mpich${1:+,$1}]"
