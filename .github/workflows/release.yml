# SPDX-License-Identifier: GPL-2.0-or-later
# For each tag that begins with v: build, try and publish the bundle and the
# Debian packages.
name: Release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:13
    steps:
      - uses: actions/checkout@v4
      - name: Make the bundle
        run: |
          mkdir release
          scripts/vcx prepare --bundle release/vcx.tar.gz
          cd release
          sha256sum vcx.tar.gz >vcx.tar.gz.sha256
      - name: Make the packages
        run: |
          scripts/vcx build deb dkms
          cp build/packaging/*.deb release/
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: release
      - uses: ./
        with:
          bundle: release/vcx.tar.gz
      - name: Try the bundle
        run: vcx demo
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes release/*
