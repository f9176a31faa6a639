#!/bin/sh
# Plays coffer's main story against a throwaway server, and leaves nothing behind.
# Usage: demo.sh PATH-OF-COFFER
set -eu

binary=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
work=$(mktemp -d)
server=
trap 'stop_server TERM; cd /; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
cd "$work"

# Nothing of the user's own setup takes part.
for name in $(env | sed -n 's/^\(COFFER_[A-Z_]*\)=.*/\1/p'); do unset "$name"; done
unset PASSWORD
export HOME="$work" XDG_CONFIG_HOME="$work/config" XDG_STATE_HOME="$work/state"

coffer() { "$binary" "$@"; }
say() { printf '\n# %s\n' "$*"; }
exec 3>&1 # so that a command shows even where its output is captured
show() { printf '$ %s\n' "$*" >&3 && "$@"; }
fail() { printf 'The demo failed: %s\n' "$*" >&2 && exit 1; }

# The server picks free ports, and says which when it is ready.
start_server() {
	echo '$ coffer server &'
	: >server.log
	"$binary" server --http-addr 127.0.0.1:0 --rpc-addr 127.0.0.1:0 --peer-addr 127.0.0.1:0 >>server.log 2>&1 3>&- &
	server=$!
	seconds=0
	until sleep 1 && COFFER_ADDR=$(sed -n 's/^coffer is ready at //p' server.log) && [ -n "$COFFER_ADDR" ]; do
		seconds=$((seconds + 1))
		{ kill -0 "$server" && [ "$seconds" -lt 60 ]; } 2>/dev/null || fail "the server did not start: $(cat server.log)"
	done
	export COFFER_ADDR
	echo "coffer is ready at $COFFER_ADDR"
}

stop_server() {
	[ -z "$server" ] || { kill -s "$1" "$server" && wait "$server"; } 2>/dev/null || true
	server=
}

try_both_jobs() {
	say "The dispatched job reads its parent's secret with nothing but its JWT."
	got=$(show coffer run --token-file report.jwt -- printenv PASSWORD)
	echo "$got"
	[ "$got" = "$secret" ] || fail "the job did not get its secret"

	say "The other job asks for the same secret, and is refused."
	if show coffer run --token-file web.jwt --path nomad/jobs/report -- printenv PASSWORD 2>refusal; then
		fail "the other job got the secret"
	fi
	cat refusal
	case $(cat refusal) in *denied*) ;; *) fail "that was not a refusal" ;; esac
}

say "Start a durable server."
start_server

say "Store a secret for the job \"report\"."
secret=example-$$
printf %s "$secret" | show coffer var put --out none nomad/jobs/report PASSWORD=-

say "Register a dispatched run of that job, and another job. Nobody writes a policy."
show coffer workload register --job report/dispatch-17 --parent-job report --write-token report.jwt
show coffer workload register --job web --write-token web.jwt
try_both_jobs

say "Kill the server without warning, and start it again."
echo "\$ kill -9 $server"
stop_server KILL
start_server
try_both_jobs

say "All of it held. The server and its data are now removed."
