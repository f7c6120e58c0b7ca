# shellcheck shell=bash
# Sourced by the scripts: says what is going on, and installs what a Debian machine lacks.

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# need PACKAGE:PROBE... installs each Debian package whose probe, a command or a file, is absent.
need() {
  local pair missing=()
  for pair in "$@"; do
    command -v "${pair#*:}" >/dev/null || compgen -G "${pair#*:}" >/dev/null || missing+=("${pair%%:*}")
  done
  ((${#missing[@]})) || return 0
  say "Installing Debian packages: ${missing[*]}"
  { as_root apt-get update -qq &&
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"; } >&2 ||
    die "could not install ${missing[*]}. Install them, then run this again."
}

# Installing Debian's package would start a server on every address, so it is only unpacked.
need_prometheus() {
  local folder=$PWD/.stack/lib/prometheus
  PATH=$PATH:$folder/usr/bin
  command -v prometheus >/dev/null && command -v promtool >/dev/null && return 0
  say "Unpacking Debian's prometheus package, into .stack/lib"
  local packages=(prometheus) package
  mkdir -p "$folder"
  as_root apt-get update -qq >&2
  # From Debian 13, promtool is a package of its own.
  [[ -z $(apt-cache search --names-only '^promtool$') ]] || packages+=(promtool)
  (cd "$folder" && apt-get download -qq "${packages[@]}") >&2 ||
    die "could not download ${packages[*]}. Put prometheus and promtool on the PATH, then run this again."
  for package in "$folder"/*.deb; do
    dpkg-deb --extract "$package" "$folder"
    rm "$package"
  done
}

# Debian's own rustc is too old, so a missing or old toolchain comes from rustup.
need_rust() {
  local wanted found
  need build-essential:make build-essential:c++ pkg-config:pkg-config zlib1g-dev:/usr/include/zlib.h \
    libssl-dev:/usr/include/openssl/ssl.h curl:curl ca-certificates:/etc/ssl/certs/ca-certificates.crt \
    libkrb5-dev:/usr/include/gssapi/gssapi_ext.h libsasl2-dev:/usr/include/sasl/sasl.h \
    'libclang-dev:/usr/lib/llvm-*/lib/libclang.so'
  PATH=$HOME/.cargo/bin:$PATH
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  found=$(rustc --version 2>/dev/null | cut -d' ' -f2) || true
  printf '%s\n' "$wanted" "${found:-0}" | sort -CV && return 0
  say "Installing Rust $wanted with rustup, into ~/.rustup and ~/.cargo"
  command -v rustup >/dev/null || curl -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain none ||
    die "could not install rustup. Install Rust $wanted or later from https://rustup.rs, then run this again."
  rustup toolchain install "$wanted" --profile minimal -c clippy -c rustfmt ||
    die "could not install Rust $wanted or later. Install it from https://rustup.rs, then run this again."
  export RUSTUP_TOOLCHAIN=$wanted
}
