# Builds the packages on each platform. For a version's tag, it also drafts a release that holds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - name: Keep line endings as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - name: Install the compiler for musl
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - name: Build
        run: packages/build dist
      - name: Try the wheel
        run: |
          python -m pip install --no-index dist/*.whl
          acp-llm ask --agent demo "What is in this folder?" </dev/null
          [ "$GITHUB_REF_TYPE" != tag ] || [ "$(acp-llm --version)" = "acp-llm ${GITHUB_REF_NAME#v}" ]
      - name: Try the npm packages
        run: |
          npm install --prefix "$RUNNER_TEMP/trial" --offline ./dist/*.tgz
          "$RUNNER_TEMP/trial/node_modules/.bin/acp-llm" --version
      - name: Keep one copy of the package that all platforms share
        if: matrix.runner != 'ubuntu-24.04'
        run: rm dist/acp-llm-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          (cd dist && sha256sum -- *.tgz *.whl >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "$GITHUB_REF_NAME" --notes "See CHANGELOG.md." dist/*
