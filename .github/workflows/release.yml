# Builds and tests each installer on its own system. A tag such as v1.2.3 also drafts a release.
# Each signing step runs only if its secrets are set; docs/architecture.md lists them.
name: Installers

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: ["installers/**", "hatch_build.py", "pyproject.toml", ".python-version", ".github/workflows/release.yml"]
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
        include: # the oldest supported version of each system that has a hosted runner
          - { system: linux, runner: ubuntu-22.04 }
          - { system: windows, runner: windows-2022 }
          - { system: macos, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      SYSTEM: ${{ matrix.system }}
      SIGN_WINDOWS: ${{ matrix.system == 'windows' && github.ref_type == 'tag' && secrets.WINDOWS_CERTIFICATE != '' }}
      SIGN_MACOS: ${{ matrix.system == 'macos' && github.ref_type == 'tag' && secrets.MACOS_CERTIFICATE != '' }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(python -c 'from installers.project import VERSION; print(VERSION)')"

      - name: Refresh the list of packages
        if: matrix.system == 'linux'
        run: sudo apt-get update

      - name: Install NSIS
        if: matrix.system == 'windows'
        run: |
          choco install nsis --yes --no-progress
          echo 'C:\Program Files (x86)\NSIS' >>"$GITHUB_PATH"

      - name: Load the Windows certificate
        if: env.SIGN_WINDOWS == 'true'
        shell: pwsh
        env:
          CERTIFICATE: ${{ secrets.WINDOWS_CERTIFICATE }}
          PASSWORD: ${{ secrets.WINDOWS_CERTIFICATE_PASSWORD }}
        run: |
          $file = "$env:RUNNER_TEMP\key.pfx"
          [IO.File]::WriteAllBytes($file, [Convert]::FromBase64String($env:CERTIFICATE))
          $password = ConvertTo-SecureString $env:PASSWORD -AsPlainText -Force
          $key = Import-PfxCertificate $file Cert:\CurrentUser\My -Password $password
          Remove-Item $file
          $tool = Get-Item "${env:ProgramFiles(x86)}\Windows Kits\10\bin\*\x64\signtool.exe" | Select-Object -Last 1
          $tool.DirectoryName >> $env:GITHUB_PATH
          "PDPRIOR_CAM_SIGN=signtool sign -sha1 $($key.Thumbprint) -fd sha256 -td sha256 -tr http://timestamp.digicert.com" >> $env:GITHUB_ENV

      - name: Load the Apple certificate
        if: env.SIGN_MACOS == 'true'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
          APPLE_TEAM: ${{ secrets.APPLE_TEAM_ID }}
        run: |
          base64 --decode <<<"$CERTIFICATE" >"$RUNNER_TEMP/key.p12"
          security create-keychain -p "$PASSWORD" build.keychain
          security default-keychain -s build.keychain
          security list-keychains -d user -s build.keychain
          security set-keychain-settings build.keychain
          security unlock-keychain -p "$PASSWORD" build.keychain
          security import "$RUNNER_TEMP/key.p12" -P "$PASSWORD" -T /usr/bin/codesign
          security set-key-partition-list -S apple-tool:,apple: -s -k "$PASSWORD" build.keychain
          rm "$RUNNER_TEMP/key.p12"
          xcrun notarytool store-credentials pdprior-cam \
            --apple-id "$APPLE_ID" --password "$APPLE_PASSWORD" --team-id "$APPLE_TEAM"
          echo "PDPRIOR_CAM_SIGN=Developer ID Application" >>"$GITHUB_ENV"

      - run: installers/build "$SYSTEM"
      - run: installers/smoke "$SYSTEM"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist/
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Gather and sign the checksums
        env:
          GPG_KEY: ${{ secrets.GPG_KEY }}
        run: |
          cat ./*.sha256 >SHA256SUMS
          rm ./*.sha256
          sha256sum --check SHA256SUMS
          if [ -n "$GPG_KEY" ]; then
            gpg --batch --import <<<"$GPG_KEY"
            gpg --batch --armor --detach-sign SHA256SUMS
          fi
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*
