name: End to end

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  e2e:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        fluent-bit: ["3.2", "4.2", "5.1"]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Install Fluent Bit's official package
        env:
          SERIES: ${{ matrix.fluent-bit }}
        run: |
          curl -fsS https://packages.fluentbit.io/fluentbit.key | sudo tee /usr/share/keyrings/fluentbit.asc >/dev/null
          echo 'deb [signed-by=/usr/share/keyrings/fluentbit.asc] https://packages.fluentbit.io/ubuntu/noble noble main' |
            sudo tee /etc/apt/sources.list.d/fluent-bit.list
          sudo apt-get update
          sudo apt-get install -y "fluent-bit=$SERIES.*"
      - run: make e2e ARGS='-parsers /etc/fluent-bit/parsers.conf'
        env:
          FLUENT_BIT: /opt/fluent-bit/bin/fluent-bit
