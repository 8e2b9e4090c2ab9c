name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: "17" }
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup update stable
      - run: sudo apt-get update -q && sudo apt-get install -q -y --no-install-recommends mariadb-server-core mariadb-client-core
      - run: .ci/run

  binaries:
    if: github.event_name == 'push'
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: ubuntu-22.04-arm, name: linux-aarch64 }
          - { os: macos-14, name: macos-aarch64 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo build --release --locked
      - run: .ci/smoke target/release/braid
      - name: Pack it with its man page, completions and schema
        run: |
          mkdir braid && cp target/release/braid README.md CHANGELOG.md LICENSE-* braid/ && cd braid
          ./braid man > braid.1
          ./braid schema > braid.schema.json
          for shell in bash zsh fish; do ./braid completions $shell > braid.$shell; done
          tar -C .. -czf ../braid-${{ matrix.name }}.tar.gz braid
      - uses: actions/upload-artifact@v4
        with: { name: "braid-${{ matrix.name }}", path: "braid-*.tar.gz" }
