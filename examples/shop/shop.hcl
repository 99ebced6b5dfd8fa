variable "vat" {
  default = 0.2
}

locals {
  payment_methods = ["card", "transfer", "voucher"]
}

source "files" "shop" {
  path = "data"
}

staging "customers" {
  source = source.shop
  files  = "customers-*.csv"
  key    = ["customer_id"]
}

staging "orders" {
  source = source.shop
  files  = "orders-*.csv"
  key    = ["order_id"]
}

staging "payments" {
  source = source.shop
  files  = "payments-*.csv"
  key    = ["payment_id"]
}

serving "sql" "customer_orders" {
  description = "Each order that counts, numbered within its customer."
  query       = file("sql/customer_orders.sql")
  parameters  = { vat = var.vat }
}

serving "sql" "customer_totals" {
  description = "What each customer has bought."
  query       = file("sql/customer_totals.sql")
}

serving "sql" "daily_revenue" {
  description = "A row for each day, also for one without an order."
  query       = file("sql/daily_revenue.sql")
}

serving "sql" "order_payments" {
  description = "What was paid for each order, with a column for each method."
  query       = templatefile("sql/order_payments.sql", { methods = local.payment_methods })
}
