#!/bin/sh
# Plays coffer's main story against a throwaway server, and cleans up after itself.
# Usage: demo.sh PATH-OF-COFFER
set -eu

binary=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
work=$(mktemp -d)
server=
cleanup() {
	[ -z "$server" ] || { kill "$server" && wait "$server"; } 2>/dev/null || true
	cd / && rm -rf "$work"
}
trap cleanup EXIT
trap 'exit 130' INT TERM
cd "$work"

# Nothing of the user's own setup takes part.
for name in $(env | sed -n 's/^\(COFFER_[A-Z_]*\)=.*/\1/p'); do unset "$name"; done
export HOME="$work" XDG_CONFIG_HOME="$work" XDG_STATE_HOME="$work"

coffer() { "$binary" "$@"; }
say() { printf '\n# %s\n' "$*"; }
fail() { printf 'The demo failed: %s\n' "$*" >&2; exit 1; }
show() { printf '$ %s\n' "$*" >&2; "$@"; }
