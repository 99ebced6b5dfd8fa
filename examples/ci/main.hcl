variable "warehouse_url" {
  sensitive = true
}

variable "shop_url" {
  sensitive = true
}

variable "slack_url" {
  sensitive = true
  default   = null
}

variable "fixtures" {
  type    = string
  default = null
}

warehouse "duckdb" "laptop" {
  default = true
}

warehouse "postgres" "production" {
  url = var.warehouse_url
}

source "postgres" "shop" {
  url      = var.shop_url
  fixtures = var.fixtures
}

notify "webhook" "slack" {
  url = var.slack_url
  on  = ["failure", "new_table", "warning"]
}

staging "invoices" {
  source = source.shop
  table  = "public.invoices"
}

staging "payments" {
  source = source.shop
  table  = "public.payments"
}

serving "aggregate" "paid" {
  from     = staging.payments
  group_by = [invoice_id]
  columns  = { total = sum(amount) }
}

check "amounts_are_positive" {
  table  = staging.payments
  assert = amount > 0
}

check "payments_have_invoices" {
  table    = staging.payments
  severity = "warn"
  references {
    table = staging.invoices
    on    = payments.invoice_id == invoices.invoice_id
  }
}
