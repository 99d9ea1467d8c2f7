# Needs one setting of the repository: Settings > Pages > Source > GitHub Actions.
name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  pages: read

concurrency:
  group: pages

env:
  MDLIB_DATA: ${{ github.workspace }}/data/downloads

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v5
        with:
          path: data/downloads
          key: data-${{ hashFiles('mdlib/data/aloi.py', 'mdlib/data/clinc150.py', 'mdlib/data/wordnet.py') }}
      - run: make data
      # The PDF also needs a browser, and the runner's image has Chrome.
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends texlive-xetex texlive-fonts-recommended
      - id: pages
        uses: actions/configure-pages@v6
      - run: make pdf ARGS=--check
        env:
          MDLIB_SITE_URL: ${{ steps.pages.outputs.base_url }}
          MDLIB_COLAB_BRANCH: colab-notebooks
      - uses: actions/upload-artifact@v7
        with:
          name: notebooks
          path: _build/html/_sources/book/*.ipynb
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  # Colab opens a notebook only from a branch. This one is replaced whole each time.
  colab:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - run: git switch --orphan colab-notebooks
      - uses: actions/download-artifact@v7
        with:
          name: notebooks
          path: .
      - run: |
          git add -- *.ipynb
          git -c user.name=github-actions -c user.email=actions@github.com commit -m "Copies of $GITHUB_SHA"
          git push --force origin colab-notebooks

  deploy:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
