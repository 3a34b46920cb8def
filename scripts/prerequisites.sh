# Sourced by scripts/demo and scripts/test. Each `need_…` installs what is missing, and says so first.

say() { printf '\n==> %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"
  elif has sudo; then sudo "$@"
  else fail "This needs root, and there is no sudo. Ask an administrator to run: $*"
  fi
}

# install "DEBIAN PACKAGES" "HOMEBREW PACKAGES"
install() {
  if has apt-get; then
    say "Installing with apt: $1"
    [ -n "${apt_is_updated:-}" ] || as_root apt-get update -qq
    apt_is_updated=1
    # shellcheck disable=SC2086 # a list of packages
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $1 >&2
  elif has brew && [ -n "$2" ]; then
    say "Installing with Homebrew: $2"
    # shellcheck disable=SC2086
    brew install $2 >&2
  else
    fail "Install these and run this again: $1"
  fi
}

need_rust() {
  has cc || install build-essential gcc
  has curl || install "curl ca-certificates" curl
  PATH="$PATH:$HOME/.cargo/bin"
  local wanted
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  is_new_enough() { has cargo && [ "$(cargo --version 2>/dev/null | cut -d. -f2)" -ge "${wanted#1.}" ] 2>/dev/null; }
  is_new_enough && return

  if ! has rustup; then
    say "Installing rustup into ~/.cargo. Your shell's profile is left alone."
    curl --proto '=https' --tlsv1.2 -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain none >&2
  fi
  say "Installing Rust $wanted with rustup"
  rustup toolchain install "$wanted" --profile minimal --component clippy,rustfmt >&2
  export RUSTUP_TOOLCHAIN="$wanted"
  PATH="$(dirname "$(rustup which cargo)"):$PATH"
}

need_postgres() {
  local folder
  for folder in "${COUNTERSIGN_POSTGRES_BIN:-}" /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /opt/homebrew/opt/postgresql@*/bin /usr/local/opt/postgresql@*/bin; do
    [ -x "$folder/initdb" ] && return
  done
  has initdb || install postgresql postgresql@17
}

need_node() {
  has node && has npm || install "nodejs npm" node
  if [ "$(node -p 'parseInt(process.versions.node)')" -lt 20 ]; then
    say "Installing Node 20 into target/node, since this machine's is older"
    npm install --silent --prefix target/node node@20 >&2
    PATH="$PWD/target/node/node_modules/.bin:$PATH"
  fi
  if [ ! node_modules/.package-lock.json -nt package-lock.json ]; then
    say "Installing the linters and test libraries into node_modules"
    npm ci --no-audit --no-fund >&2
  fi
}

need_chromium() {
  [ -n "${CHROMIUM:-}" ] || has chromium || has google-chrome || [ -d "/Applications/Google Chrome.app" ] ||
    install "chromium fonts-dejavu-core" "--cask google-chrome"
}

need_prometheus() {
  has prometheus || install prometheus prometheus
  has prometheus-alertmanager || has alertmanager || install prometheus-alertmanager alertmanager
}

need_monitoring() {
  need_prometheus
  has victoria-metrics || install victoria-metrics victoriametrics
  has openssl || install openssl openssl
  has pgbouncer || [ -x /usr/sbin/pgbouncer ] || install pgbouncer pgbouncer
}

# The identity provider, the S3 server and the KMS emulator: one environment for each file in e2e/python.
need_python_servers() {
  local pins folder
  for pins in e2e/python/*.txt; do
    folder="target/python/$(basename "$pins" .txt)"
    cmp -s "$pins" "$folder/installed.txt" && continue
    python3 -c 'import ensurepip' 2>/dev/null || install "python3 python3-venv" python
    say "Installing $pins into $folder"
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$pins" >&2
    cp "$pins" "$folder/installed.txt"
  done
}

# need_conda NAME PACKAGE…: keeps these conda-forge packages in target/NAME, and puts them first on the PATH.
need_conda() {
  local folder="$PWD/target/$1"
  shift
  PATH="$folder/bin:$PATH"
  [ "$(cat "$folder/installed.txt" 2>/dev/null)" = "$*" ] && return
  has micromamba || fail "Install micromamba and run this again. It is needed for: $*"
  say "Installing from conda-forge into $folder: $*"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
  echo "$*" > "$folder/installed.txt"
}

need_cargo_deny() {
  PATH="$PATH:$PWD/target/cargo-deny/bin"
  has cargo-deny && return
  if has micromamba; then
    need_conda cargo-deny cargo-deny=0.19
  else
    say "Building cargo-deny into target/cargo-deny"
    cargo install --locked --root target/cargo-deny cargo-deny@0.19.0 >&2
  fi
}

need_infra_tools() {
  has openssl || install openssl openssl
  has pgbouncer || [ -x /usr/sbin/pgbouncer ] || install pgbouncer pgbouncer
  has curl || install "curl ca-certificates" curl
  has systemd-analyze || install systemd ""
  need_conda infra actionlint docker-compose etcd kubernetes-client kubernetes-helm kubernetes-server shellcheck
  PATH="$PATH:$PWD/target/dockerfile-utils/node_modules/.bin"
  if [ ! -x target/python/cfn-lint/bin/cfn-lint ]; then
    python3 -c 'import ensurepip' 2>/dev/null || install "python3 python3-venv" python
    say "Installing cfn-lint into target/python/cfn-lint"
    python3 -m venv --clear target/python/cfn-lint
    target/python/cfn-lint/bin/pip install --quiet --disable-pip-version-check 'cfn-lint==1.*' >&2
  fi
  if ! has dockerfile-utils; then
    say "Installing dockerfile-utils into target/dockerfile-utils"
    npm install --silent --prefix target/dockerfile-utils dockerfile-utils@0.16.3 >&2
  fi
}

# Only Debian's unstable suite has a litewitness that speaks today's protocol. It is unpacked into target, not installed.
need_litewitness() {
  local folder="$PWD/target/litewitness"
  PATH="$folder/usr/bin:$PATH"
  has ssh-agent || install openssh-client openssh
  has litewitness && return
  has apt-get || fail "Put litewitness and witnessctl, from filippo.io/torchwood, on the PATH and run this again."
  say "Unpacking Debian's torchwood into $folder"
  mkdir -p "$folder/lists/partial"
  sed -n 's/^URIs: \(.*\/debian\)$/deb [signed-by=\/usr\/share\/keyrings\/debian-archive-keyring.gpg] \1 sid main/p' \
    /etc/apt/sources.list.d/debian.sources | head -1 > "$folder/sources.list"
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$folder/sources.list" -o Dir::Etc::SourceParts=-
             -o Dir::State::Lists="$folder/lists" -o Dir::Cache="$folder/cache" -o APT::Sandbox::User="$(id -un)")
  (cd "$folder" && "${apt[@]}" update && "${apt[@]}" download torchwood && dpkg-deb -x torchwood_*.deb .) >&2
}
