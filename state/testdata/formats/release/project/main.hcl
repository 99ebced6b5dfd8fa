settings {
  granularity   = "millisecond"
  schema_prefix = "r_"
}

variable "warehouse_url" {
  sensitive = true
}

variable "snowflake_dsn" {
  sensitive = true
}

variable "shop_url" {
  sensitive = true
}

variable "vat" {
  type    = number
  default = 0.23
}

variable "paid_states" {
  type    = list(string)
  default = ["PAID", "SETTLED"]
}

warehouse "duckdb" "file" {
  default      = true
  path         = "warehouse.duckdb"
  memory_limit = "1GB"
  threads      = 1
}

warehouse "postgres" "server" {
  url = var.warehouse_url
}

warehouse "snowflake" "cloud" {
  dsn = var.snowflake_dsn
}

source "files" "erp" {
  path     = "data"
  timezone = "Europe/Warsaw"
}

source "postgres" "shop" {
  url         = var.shop_url
  publication = "shop"
  discover {
    include = ["public.*"]
    exclude = ["public.tmp_*"]
    prefix  = "shop_"
  }
}

source "sqlserver" "crm" {
  fixtures = "fixtures"
  timezone = "UTC"
}

notify "email" "team" {
  smtp = null
  from = "Chronoform <etl@example.com>"
  to   = ["data@example.com"]
}

notify "webhook" "chat" {
  url = null
  on  = ["failure", "warning"]
}
