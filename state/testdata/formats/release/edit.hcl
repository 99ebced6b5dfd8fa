variable "least" {
  default = 0
}

moved {
  from = serving.overall
  to   = serving.total
}

staging "returns" {
  source = source.erp
  files  = "orders-*.csv"
  key    = ["id"]
}

serving "select" "small" {
  from    = staging.returns
  columns = [amount, customer_id]
}

check "large" {
  table    = serving.small
  assert   = amount > 10
  severity = "warn"
}

check "least" {
  table  = serving.small
  assert = amount > var.least
}

check "known" {
  table    = staging.refunds
  severity = "warn"
  references {
    table = staging.customers
    on    = refunds.customer_id == customers.id
  }
}
