name: Test

on:
  push:
    branches: [main]
  pull_request:
  # Advisories appear while the code stands still.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1.95-bookworm
      options: --init --shm-size 1g
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry
            target
          key: test-${{ hashFiles('Cargo.lock') }}
      - run: rustup component add clippy rustfmt
      - run: scripts/test
      - run: scripts/check-dependencies advisories
        if: ${{ !cancelled() }}
