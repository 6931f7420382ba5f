# SPDX-License-Identifier: GPL-2.0-or-later
name: Set up vcx
description: Put vcx, an emulated ConnectX RDMA adapter, on the job's PATH.

inputs:
  bundle:
    description: A bundle of your own, in place of a release's.
    default: ""
  version:
    description: The release's tag. By default, the one after the action's @.
    default: ""
  token:
    description: The token with which the release is downloaded.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Set up
      shell: sh
      env:
        BUNDLE: ${{ inputs.bundle }}
        VERSION: ${{ inputs.version || github.action_ref }}
        GH_REPO: ${{ github.action_repository }}
        GH_TOKEN: ${{ inputs.token }}
      run: |
        home=$(mktemp -d "$RUNNER_TEMP/vcx.XXXXXX")
        if [ -z "$BUNDLE" ]; then
          gh release download "$VERSION" --dir "$home" --pattern 'vcx.tar.gz*'
          (cd "$home" && sha256sum -c vcx.tar.gz.sha256)
          BUNDLE=$home/vcx.tar.gz
        fi
        tar -xf "$BUNDLE" -C "$home"
        "$home/vcx/bin/vcx" doctor
        echo "$home/vcx/bin" >>"$GITHUB_PATH"
