#!/usr/bin/env bash
# Installs what the labs and the linter need into .tools/. See docs/testing.md.
# usage: install-tools.sh PART...
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.tools
export CGO_ENABLED=0

die() {
	echo "install-tools: $*" >&2
	exit 1
}

# once DIR KEY COMMAND... runs COMMAND unless .tools/DIR was already made from KEY.
once() (
	dir=$tools/$1 key=$2
	shift 2
	exec 9>"$dir.lock"
	flock 9
	[[ -f $dir/.installed && $(<"$dir/.installed") == "$key" ]] && return
	echo "installing ${dir#"$root"/}" >&2
	rm -rf "$dir"
	"$@" "$dir"
	echo "$key" >"$dir/.installed"
)

from_conda() {
	local conda
	conda=$(type -P micromamba || type -P mamba || type -P conda) ||
		die "micromamba is needed: get it as https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html says, and put it on PATH"
	"$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "${*: -1}" "${@:1:$#-1}"
}

go_install() { GOBIN=$2/bin go install -ldflags '-s -w' "$1"; }

# from_go DIR PACKAGE@VERSION
from_go() { once "$1" "$2" go_install "$2"; }

# conda_forge DIR PACKAGE...
conda_forge() { once "$1" "${*:2}" from_conda "${@:2}"; }

# debian DIR PACKAGE...
debian() { once "$1" "${*:2}" "$root/test/unpack-debian.sh" trixie amd64 "${@:2}"; }

# Each file defines a function install_PART for each of its parts.
for file in "$root"/test/tools/*.sh; do
	. "$file"
done

[[ $(uname -s) == Linux ]] || die "the labs need Linux"
mkdir -p "$tools"
for part; do
	declare -F "install_$part" >/dev/null || die "unknown part $part: expected one of" $(compgen -A function install_ | sed 's/^install_//')
	"install_$part"
done
