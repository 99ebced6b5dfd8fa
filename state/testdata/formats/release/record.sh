#!/usr/bin/env bash
# Records all that README.md lists. Usage: record.sh RELEASE_BINARY
# It needs PostgreSQL 15 and jq, and starts the throwaway server of examples/postgres.
set -euo pipefail
binary=$(realpath "${1:?Name the binary of the release.}")
here=$(cd "$(dirname "$0")" && pwd)
out=$here/recorded
work=$(mktemp -d)
cp "$here"/../../../../examples/postgres/{server.sh,shop.sql} "$work"
trap '"$work/server.sh" stop; rm -r "$work"' EXIT
PATH=$("$work/server.sh" where):$PATH
"$work/server.sh" start >/dev/null
export PGHOST PGUSER=postgres
PGHOST=$(realpath "$work/.server")
mkdir -p "$out"

chronoform() { "$binary" "$@"; }
apply() { chronoform apply -auto-approve "$@"; }
at_source() { psql -q -v ON_ERROR_STOP=1 -d "source_$CHRONOFORM_WAREHOUSE" "$@"; }
arrive() {
  cp "$here/files/$1"/* data/
  at_source --single-transaction -f "$here/source/$1.sql"
}

# history WAREHOUSE makes a warehouse in four runs, and stays in its project's directory.
history() {
  export CHRONOFORM_WAREHOUSE=$1
  export CHRONOFORM_VAR_shop_url=postgres:///source_$1 CHRONOFORM_VAR_warehouse_url=postgres:///warehouse
  createdb "source_$1"
  cp -r "$here/project" "$work/$1"
  cd "$work/$1"
  mkdir data

  # At first, customers has another name, and there is one more table.
  sed -i 's/staging "customers"/staging "clients"/; s/staging\.customers/staging.clients/' ./*.hcl
  printf 'staging "scrap" {\n source = source.erp\n files = "orders-*.csv"\n key = ["id"]\n}\n' >lifecycle.hcl
  arrive 1
  apply

  cp "$here"/project/*.hcl .
  arrive 2
  apply

  at_source -f "$here/source/blind.sql" -o /dev/null \
    -c 'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()'
  apply -resync source.shop

  arrive 3
  apply -target staging.orders -target staging.accounts
  chronoform verify
}

# rows prints each table's rows after the increment. The times of a database's changes differ from run to run.
rows() {
  local address columns
  for address in $(jq -r .address "$out/tables.jsonl"); do
    case $address in
    *accounts | *visits | *balances) columns='COLUMNS(* EXCLUDE (active_from, active_to))' ;;
    *) columns='COLUMNS(*)' ;;
    esac
    local query="SELECT coalesce($columns::VARCHAR, 'NULL') FROM r_$address"
    chronoform query -format json "$query" |
      jq --arg query "$query" '{($query): map(map(if . == "" then "\"\"" else . end) | join(",")) | sort}'
  done | jq -s add
}

createdb -T template0 --locale-provider icu --icu-locale en-US warehouse
history server
pg_dump --no-owner --no-privileges --inserts warehouse | sed '/^\\\(un\)\?restrict /d' | gzip -9n >"$out/postgres.sql.gz"

history file
gzip -9n <warehouse.duckdb >"$out/duckdb.gz"
chronoform query -format json "SELECT address, t.record AS record, d.record AS definition
  FROM r__chronoform.tables t LEFT JOIN r__chronoform.definitions d USING (address) ORDER BY address" |
  jq -c '.[] | {address} + (.record | fromjson | {key, columns, lineage, definition})
    + {text: (.definition // "{}" | fromjson | .text // "")}' >"$out/tables.jsonl"
cp -r "$work/file" "$work/edited"
arrive next
apply
rows >"$out/rows.json"

cd "$work/edited"
cp "$here"/files/next/* data/
sed -i -f "$here/edit.sed" ./*.hcl
cp "$here"/edit.{hcl,vars} .
chronoform plan -refresh=false -format json >"$out/offline-plan.json"
chronoform plan -target source.erp -format json -out "$out/saved.plan" >"$out/plan.json"
chronoform apply -json -parallelism 1 "$out/saved.plan" >"$out/events.jsonl"
chronoform plan -target serving.small -var-file edit.vars -rebuild serving.small -sql -format json >"$out/sql-plan.json"
if apply -target serving.small -var-file edit.vars -json >"$out/failure.jsonl"; then
  echo "The last apply was meant to fail." >&2
  exit 1
fi
