#!/bin/sh
# Installs a released aq on Linux or macOS. It downloads this machine's archive, checks it against the release's
# checksums, and puts one file in ~/.local/bin. It needs no root, and changes no shell profile.
#
#   AQ_INSTALL_DIR    another folder to install in
#   AQ_DOWNLOAD_URL   the folder that holds a release's files, such as a mirror's
set -eu

# The copy that is published with a release has that release's address here.
release_url=''

fail() {
  echo "aq was not installed: $*" >&2
  exit 1
}

target() {
  case $(uname -m) in
    x86_64 | amd64) machine=x86_64 ;;
    aarch64 | arm64) machine=aarch64 ;;
    *) fail "there is no archive for $(uname -m); build it with cargo install" ;;
  esac
  case $(uname -s) in
    Linux) echo "$machine-unknown-linux-musl" ;;
    Darwin) echo "$machine-apple-darwin" ;;
    *) fail "there is no archive for $(uname -s); on Windows, install it in WSL" ;;
  esac
}

download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --proto-redir =https --retry 2 --output "$2" "$1"
  elif command -v wget >/dev/null; then
    wget --quiet --output-document "$2" "$1"
  else
    fail "it takes curl or wget"
  fi || fail "cannot download $1"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# All the work is in a function, so that a download of this script that is cut short runs nothing.
main() {
  url=${AQ_DOWNLOAD_URL:-$release_url}
  [ -n "$url" ] || fail "this copy belongs to no release; set AQ_DOWNLOAD_URL"
  folder=${AQ_INSTALL_DIR:-$HOME/.local/bin}
  archive=aq-$(target).tar.gz

  mkdir -p "$folder" || fail "cannot create $folder; set AQ_INSTALL_DIR"
  # Beside its final place, since /tmp may forbid running it, and a rename cannot cross file systems.
  work=$(mktemp -d "$folder/.aq-install.XXXXXX") || fail "cannot write to $folder; set AQ_INSTALL_DIR"
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM

  download "${url%/}/SHA256SUMS" "$work/SHA256SUMS"
  download "${url%/}/$archive" "$work/$archive"
  grep -Fqx "$(sha256 "$work/$archive")  $archive" "$work/SHA256SUMS" || fail "$archive does not match its checksum"
  tar -xzf "$work/$archive" -C "$work" aq
  version=$("$work/aq" --version) || fail "the binary does not run on this machine"
  # A rename leaves a running hook its old binary, and the next one finds the new binary at the same path.
  mv -f "$work/aq" "$folder/aq"

  echo "Installed $version in $folder"
  case :$PATH: in
    *:"$folder":*) ;;
    *) echo "Add $folder to your PATH." ;;
  esac
  echo "After an upgrade, run \`aq doctor\`: it says if \`aq install\` has new hooks to add."
}

main
