source "files" "erp" {
  path = "data"
}

staging "orders" {
  source = source.erp
  files  = "orders-*.csv"
  key    = ["id"]
  rename = { net = "amount" }
}

staging "customers" {
  source   = source.erp
  files    = "customers-*.csv"
  key      = ["id"]
  capture  = "snapshots"
  backdate = true
}

serving "aggregate" "spent" {
  from     = staging.orders
  group_by = [customer_id]
  columns  = { total = sum(amount) }
}

serving "join" "report" {
  from = staging.customers
  join "left" {
    table = serving.spent
    on    = customers.id == spent.customer_id
  }
  columns = { name = customers.name, total = spent.total }
}

check "amounts" {
  table  = staging.orders
  assert = amount > 0
}
