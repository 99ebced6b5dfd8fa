variable "us_tax" {
  default = 0.07
}

source "files" "erp" {
  path = "data"
}

# Each region is the same few tables, under a prefix of its own: eu_orders, us_orders, and so on.
module "region" {
  source   = "./region"
  for_each = { eu = 0.20, us = var.us_tax }

  erp    = source.erp
  folder = each.key
  tax    = each.value
}

serving "union" "revenue" {
  from          = [serving.eu_revenue, serving.us_revenue]
  origin_column = "region"
}

serving "sql" "totals" {
  query = "select customer, sum(gross) as gross from revenue group by customer"

  column_descriptions = { gross = "Revenue with tax, over all regions" }
}

check "not_negative" {
  for_each = { eu = staging.eu_orders, us = staging.us_orders }
  table    = each.value
  assert   = net >= 0
  severity = "warn"
}

# On PostgreSQL and Snowflake, the role analyst can read these two views and nothing else.
mart "finance" {
  tables  = { by_region = serving.revenue, totals = serving.totals }
  readers = ["analyst"]
}

module "tests" {
  source = "./tests"
}
