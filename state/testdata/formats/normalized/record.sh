#!/usr/bin/env bash
# Records a warehouse whose logs release 0.1.0 has normalized. Usage: record.sh RELEASE_BINARY
set -euo pipefail
binary=$(realpath "${1:?Name the binary of the release.}")
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp -r "$here"/project/. "$work"

rm "$work/data/mixed-2.csv"
"$binary" -chdir="$work" apply -auto-approve
cp "$here/project/data/mixed-2.csv" "$work/data"
"$binary" -chdir="$work" apply -auto-approve
gzip -9n <"$work/warehouse.duckdb" >"$here/recorded/duckdb.gz"
