# Makes a release of each tag. It needs the variable REGISTRY, such as registry.example.com/team,
# and the secrets REGISTRY_USERNAME and REGISTRY_PASSWORD.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  test:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      # go.mod names the oldest Go that builds hwrules. A release needs the newest fixes.
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", check-latest: true}
      - name: Allow the labs their network namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: PATH="$PATH:$CONDA/bin" make test-short
  release:
    needs: test
    runs-on: ubuntu-24.04
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", check-latest: true}
      - name: Log in to the registry
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - run: make release REGISTRY="$REGISTRY" VERSION="$GITHUB_REF_NAME"
      - name: Attach the files to the tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          prerelease=false
          [[ $GITHUB_REF_NAME != *-* ]] || prerelease=true
          gh release create "$GITHUB_REF_NAME" --prerelease="$prerelease" --verify-tag --generate-notes dist/install.yaml dist/hwrules_*
