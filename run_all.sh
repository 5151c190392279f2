#!/usr/bin/env bash
# Sets up, then regenerates the results. See ./run_all.sh --help.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)

has_project() {
  "$1" -I -c 'import importlib.metadata as m, sys; [m.version(p) for p in sys.argv[1:]]' \
    ppnw papermill jupyterlab seaborn scikit-surprise distributed nbval 2>/dev/null
}

# Prints what stops the locked packages from installing under this Python, and fails if anything does.
is_supported() {
  "$1" -I - <<'PYTHON'
import platform, sys, sysconfig
system, machine = platform.system(), platform.machine()
if not (3, 11) <= sys.version_info[:2] <= (3, 14) or sysconfig.get_config_var("Py_GIL_DISABLED"):
    sys.exit("PPNW needs a standard build of Python 3.11 to 3.14, and %s is %s." % (sys.executable, sys.version.split()[0]))
on_linux = system == "Linux" and machine in ("x86_64", "aarch64") and platform.libc_ver()[0] == "glibc"
if not on_linux and (system, machine) != ("Darwin", "arm64"):
    sys.exit("PPNW needs Linux with glibc (WSL counts) or macOS on Apple silicon, and this is %s." % platform.platform())
PYTHON
}

install_project() {
  local venv=$root/.venv
  # A .venv is kept, with any torch that you put there, unless it cannot work or its install failed under another Python.
  if [[ ! -x $venv/bin/pip ]] || ! is_supported "$venv/bin/python" 2>/dev/null ||
    [[ -e $venv/unfinished && $("$venv/bin/python" -VV) != "$("$python" -VV)" ]]; then
    is_supported "$python"
    "$python" -m venv --clear "$venv"
  fi
  echo "Installing into $venv; the first time takes a few minutes."
  touch "$venv/unfinished"
  "$venv/bin/python" -m pip install --quiet --constraint "$root/constraints.txt" \
    --editable "${root}[notebooks,unexpectedness,cluster,test]"
  echo "$wanted" >"$venv/installed"
  rm "$venv/unfinished"
}

python=$(command -v python3 || command -v python) || { echo "PPNW needs Python 3.11 to 3.14." >&2; exit 1; }
if [[ $python == "$root"/.venv/* ]] || ! has_project "$python"; then
  wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)
  if [[ $(cat "$root/.venv/installed" 2>/dev/null) != "$wanted" || ! -x $root/.venv/bin/python ]]; then
    install_project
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

check_units() {
  "$python" -m pytest -q || return
  if command -v nvidia-smi >/dev/null; then "$python" -m pytest -q -k cuda || return; fi
  echo "Waiting for mypy, nbval and the quick run, which write to output/test.log."
}

check_types_and_notebooks() {
  "$python" -m mypy &&
    # With no raw data in reach, the notebooks can only pass on the committed records, which a CPU made.
    PPNW_DATA=$root/output/no-data CUDA_VISIBLE_DEVICES='' TQDM_DISABLE=1 \
      "$python" -m pytest -q -p no:cacheprovider --nbval --nbval-current-env notebooks &&
    "$python" -m ppnw_lib.experiments.runner.main --quick
}

case ${1:-} in
  --lab) exec "$python" -m jupyterlab --LabApp.default_url=/lab/tree/notebooks "${@:2}" ;;
  --test)
    "$python" -m ruff check .
    "$python" -m ruff format --check .
    mkdir -p output
    # Side by side, to use two cores. Unlike a background job, each part of a pipeline hears Ctrl-C.
    status=0
    check_types_and_notebooks >output/test.log 2>&1 | check_units || status=$?
    cat output/test.log
    exit "$status"
    ;;
  *) exec "$python" -m ppnw_lib.experiments.runner.main "$@" ;;
esac
