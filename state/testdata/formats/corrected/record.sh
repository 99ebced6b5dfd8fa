#!/usr/bin/env bash
# Records a warehouse in which release 0.1.0 leaves wrong rows. Usage: record.sh RELEASE_BINARY
set -euo pipefail
binary=$(realpath "${1:?Name the binary of the release.}")
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp -r "$here"/project/. "$work"

sed 's/n + 10/n + 1/' "$here/project/main.hcl" >"$work/main.hcl"
"$binary" -chdir="$work" apply -auto-approve
cp "$here/project/main.hcl" "$work"
"$binary" -chdir="$work" apply -auto-approve
gzip -9n <"$work/warehouse.duckdb" >"$here/recorded/duckdb.gz"
