source "files" "shop" {
  path = "data"
}

source "files" "dbt" {
  path = "old"
}

staging "customers" {
  source  = source.shop
  files   = "customers_*.csv"
  key     = ["id"]
  capture = "snapshots"

  import {
    source = source.dbt
    files  = "customers_snapshot.csv"
    as_of  = "2025-03-01 02:00"
  }
}

serving "sql" "plans" {
  query = "select plan, count(*) as customers from customers group by plan"
}
