# SPDX-License-Identifier: GPL-2.0-or-later
# For .github/workflows/ of a project that has vcx as the submodule vcx/.
name: RDMA tests
on: [push, pull_request]

jobs:
  ctest:
    runs-on: ubuntu-latest
    container: debian:13
    env:
      XDG_CACHE_HOME: /cache
    steps:
      - name: Install
        run: |
          apt-get update
          apt-get install -y cmake gcc git ibverbs-providers librdmacm-dev make python3
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Name the cache
        id: vcx
        run: echo "key=$(vcx/scripts/vcx cache-key)" >>"$GITHUB_OUTPUT"
      - uses: actions/cache@v4
        with:
          path: /cache/vcx/prepared
          key: ${{ steps.vcx.outputs.key }}
      - name: Prepare
        run: vcx/scripts/vcx prepare
      - name: Build
        run: |
          cmake -B build
          cmake --build build
      - name: Test
        run: |
          vcx/scripts/vcx run --offline --check --nodes 2 --root host --memlock 8M -- \
            sh -c "ctest --test-dir build --output-on-failure --no-tests=error -L node\$VCX_NODE"
