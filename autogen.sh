#!/bin/sh
# Makes ./configure in a git clone. Needs autoconf, automake, libtool and pkg-config.
set -eu
cd "$(dirname "$0")"
for tool in autoreconf automake libtoolize pkg-config; do
	if ! command -v "$tool" >/dev/null; then
		echo "autogen.sh: $tool is missing; scripts/install-deps build installs it" >&2
		exit 1
	fi
done
mkdir -p build-aux/m4
exec autoreconf --install
