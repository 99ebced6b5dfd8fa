source "files" "erp" {
  path = "data"
}

staging "customers" {
  source = source.erp
  files  = "customers-*.csv"
  key    = ["customer_id"]
}

staging "web_orders" {
  source = source.erp
  files  = "web_orders-*.csv"
  key    = ["order_id"]
}

staging "shop_orders" {
  source = source.erp
  files  = "shop_orders-*.csv"
  key    = ["order_id"]
}

staging "rates" {
  source = source.erp
  files  = "rates-*.csv"
  key    = ["currency", "first_day"]
}

staging "payments" {
  source = source.erp
  files  = "payments-*.csv"
  key    = ["payment_id"]
}
