name: Checks

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

env:
  MDLIB_DATA: ${{ github.workspace }}/data/downloads

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v5
        with:
          path: data/downloads
          key: data-${{ hashFiles('mdlib/data/aloi.py', 'mdlib/data/clinc150.py', 'mdlib/data/wordnet.py') }}
      - run: make lint
      # Tests never download, and none may skip here. The runner's image has Chrome.
      - run: make data
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends texlive-xetex texlive-fonts-recommended poppler-utils
      - run: make test test-slow EXTRAS=benchmark
      - run: make book ARGS=--check
