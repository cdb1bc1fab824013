# shellcheck shell=bash
# Installing and building, for the scripts in tools/. Nothing here changes directory, reads standard input or writes to
# standard output: those belong to the program that the script goes on to run.
# shellcheck disable=SC2034  # The scripts that source this file use its variables.

root=$(dirname "$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")")

# Downloads and lint results outlive a checkout.
export UNDERSTUDY_CACHE=${UNDERSTUDY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/understudy}

product_packages=(
  g++ cmake ninja-build ccache libcaf-dev libboost-dev libspdlog-dev libfmt-dev libmsgpack-cxx-dev libisal-dev
  zlib1g-dev libsnappy-dev liblz4-dev libzstd-dev libre2-dev libcli11-dev nlohmann-json3-dev libssl-dev
)
test_packages=("${product_packages[@]}" libgtest-dev libgmock-dev librapidcheck-dev librdkafka-dev patch)
real_kafka_packages=(python3 openjdk-17-jdk-headless maven)
packaging_packages=(dpkg-dev file patchelf)

say() { echo "tools/${0##*/}: $*" >&2; }

is_debian_12() { grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release; }

# Prints those of the packages that are not installed; without dpkg, all of them.
missing_packages() {
  local installed package
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || echo "$package"
  done
}

# Other systems have other names for the packages and may well have them all, so there the list waits for a failure.
install_packages() {
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  if ! is_debian_12; then
    trap '(($? == 0)) || say "Only Debian 12 is set up for you. Install what it calls: ${missing[*]}"' EXIT
    return 0
  fi
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "There is no sudo here. As root, run: apt-get install ${missing[*]}"
      exit 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  say "Installing ${missing[*]}"
  # One unreachable source fails the update, though the packages may come from another.
  "${apt[@]}" update </dev/null >&2 || true
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" </dev/null >&2
}

# configure DIRECTORY [NAME=VALUE]... runs CMake unless DIRECTORY is already configured with those values.
configure() {
  local directory=$1 setting current=true
  shift
  [[ -f $directory/build.ninja ]] || current=false
  for setting; do
    grep -qsx "${setting%%=*}:[A-Z]*=${setting#*=}" "$directory/CMakeCache.txt" || current=false
  done
  $current && return 0
  mkdir -p "$directory"
  flock "$directory" cmake -S "$root" -B "$directory" -G Ninja --log-level=WARNING "${@/#/-D}" </dev/null >&2
}

# build DIRECTORY [TARGET]... is silent when there is nothing to do.
build() {
  local directory=$1
  shift
  # Paths relative to the checkout let every clone share one compiler cache.
  CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 flock "$directory" ninja -C "$directory" -j "$(nproc)" "$@" </dev/null |
    sed --unbuffered -E '/^ninja: (Entering directory|no work to do)|Re-checking globbed directories/d' >&2
}
