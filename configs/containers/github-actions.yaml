# Runs a project's tests under failovers. Set the variable UNDERSTUDY_TARBALL to the URL where you keep the tarball.
name: Failover tests
on: [push]
jobs:
  chaos:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - env:
          TARBALL: ${{ vars.UNDERSTUDY_TARBALL }}
        run: curl -fsSL "$TARBALL" | sudo tar -C /usr/local --strip-components 1 -xz
      - run: understudy exec --topic orders:3 --chaos -- make test
