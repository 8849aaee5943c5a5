#!/usr/bin/env bash
# Runs moto, an emulator of AWS, on loopback for the tests of the EC2 provider.
#
#   ec2.sh up DIR     install moto if need be, start it, and write its URL to DIR/endpoint
#   ec2.sh down DIR   stop the process recorded in DIR; its log stays
#
# It needs Linux, and micromamba for the first install. Moto accepts any credentials.
set -euo pipefail

readonly MOTO_VERSION=5.1.22 TIMEOUT=120
readonly PREFIX=${XDG_CACHE_HOME:-$HOME/.cache}/nodescale/moto-$MOTO_VERSION

die() {
	echo "ec2.sh: $*" >&2
	exit 1
}

install_moto() {
	[[ -x $PREFIX/bin/moto_server ]] && return
	command -v micromamba >/dev/null || die "micromamba is not on PATH. Install it, and run this again."
	mkdir -p "$(dirname "$PREFIX")"
	micromamba create --quiet --yes --prefix "$PREFIX" --override-channels --channel conda-forge "moto=$MOTO_VERSION" python=3.13 >&2
}

# The directory is in moto's environment, so a pid that another program has since taken is never signalled.
is_running() {
	[[ -f $DIR/moto.pid ]] && grep -qszxF "EC2_TESTBED=$DIR" "/proc/$(<"$DIR/moto.pid")/environ"
}

up() {
	install_moto
	mkdir -p -- "$DIR"
	# With port 0 the kernel picks a free one, which moto then logs. No AWS setting of the caller reaches it.
	env -i EC2_TESTBED="$DIR" HOME="$DIR" AWS_EC2_METADATA_DISABLED=true \
		"$PREFIX/bin/moto_server" --host 127.0.0.1 --port 0 </dev/null >"$DIR/moto.log" 2>&1 &
	local pid=$! deadline=$((SECONDS + TIMEOUT))
	echo "$pid" >"$DIR/moto.pid"
	until grep -s -m 1 -oE 'http://127\.0\.0\.1:[0-9]+' "$DIR/moto.log" >"$DIR/endpoint"; do
		if ! kill -0 "$pid" 2>/dev/null || ((SECONDS >= deadline)); then
			tail -n 15 "$DIR/moto.log" >&2
			down
			die "moto did not start; see $DIR/moto.log"
		fi
		sleep 0.2
	done
}

down() {
	if is_running; then kill "$(<"$DIR/moto.pid")"; fi
	rm -f "$DIR/moto.pid"
}

[[ $# == 2 && -n $2 && $1 =~ ^(up|down)$ ]] || die "usage: ec2.sh up DIR | down DIR"
readonly DIR=$2
"$1"
