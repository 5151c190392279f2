# conda env create -f environment.yml && conda activate ppnw && ./run_all.sh --quick
name: ppnw
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.15
  - pytorch>=2.11
  - numba>=0.61
  - numpy>=2.0
  - pandas>=3.0
  - scipy>=1.15
  - jupyterlab>=4.2
  - matplotlib-base>=3.9
  - seaborn-base>=0.13
  - pip
  # pip adds the project and whatever else pyproject.toml asks for.
  - pip:
      - --editable .[notebooks,unexpectedness,cluster,test]
