#!/usr/bin/env bash
# Sets up, then regenerates the results. See ./run_all.sh --help.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)

has_project() {
  "$1" -I -c 'import importlib.metadata as m, sys; [m.version(p) for p in sys.argv[1:]]' \
    ppnw papermill jupyterlab seaborn scikit-surprise distributed nbval 2>/dev/null
}

python=$(command -v python3 || command -v python) || { echo "PPNW needs Python 3.11 or newer." >&2; exit 1; }
if [[ $python == "$root"/.venv/* ]] || ! has_project "$python"; then
  wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)
  if [[ $(cat "$root/.venv/installed" 2>/dev/null) != "$wanted" ]]; then
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "PPNW needs Python 3.11 or newer.")'
    echo "Installing into $root/.venv; the first time takes a few minutes."
    [[ -x $root/.venv/bin/pip ]] || "$python" -m venv "$root/.venv"
    "$root/.venv/bin/pip" install --quiet --constraint "$root/constraints.txt" \
      --editable "${root}[notebooks,unexpectedness,cluster,test]"
    echo "$wanted" >"$root/.venv/installed"
  fi
  python=$root/.venv/bin/python
fi

# Kernels must use this Python and this checkout, whatever else is installed.
PATH=$(dirname "$python"):$PATH
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
if [[ -n ${PPNW_DATA:-} ]]; then
  PPNW_DATA=$("$python" -c 'import os; print(os.path.abspath(os.path.expanduser(os.environ["PPNW_DATA"])))')
fi
# glibc otherwise hands each step's large tensors back to the system, and faulting them in again is slow.
export MALLOC_MMAP_THRESHOLD_=268435456 MALLOC_TRIM_THRESHOLD_=1073741824
export PPNW_CALLER_FOLDER=$PWD
cd "$root"

case ${1:-} in
  --lab) exec "$python" -m jupyterlab --LabApp.default_url=/lab/tree/notebooks "${@:2}" ;;
  --test)
    "$python" -m ruff check .
    "$python" -m ruff format --check .
    "$python" -m mypy
    "$python" -m pytest -q
    # With no raw data in reach, the notebooks can only pass on the committed records.
    PPNW_DATA=$root/output/no-data TQDM_DISABLE=1 "$python" -m pytest -q --nbval --nbval-current-env notebooks
    exec "$python" -m ppnw_lib.experiments.runner.main --quick
    ;;
  *) exec "$python" -m ppnw_lib.experiments.runner.main "$@" ;;
esac
