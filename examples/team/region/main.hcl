variable "erp" {}
variable "folder" { type = string }
variable "tax" { type = number }

staging "orders" {
  source = var.erp
  files  = "${var.folder}/orders-*.csv"
  key    = ["order_id"]
  types  = { net = "decimal(12,2)" }
}

serving "aggregate" "revenue" {
  from     = staging.orders
  where    = status != "CANCELLED"
  group_by = [customer]
  columns = {
    net   = sum(net)
    gross = round(sum(net) * (1 + var.tax), 2)
  }
}

# This test runs once for each region.
test "a_cancelled_order_earns_nothing" {
  given {
    table = staging.orders
    csv   = <<-CSV
      _op,_time,order_id,customer,net,status
      I,2025-01-06,1,Bakery,100,OPEN
      U,2025-01-09,1,Bakery,100,CANCELLED
    CSV
  }
  expect {
    table = serving.revenue
    csv   = <<-CSV
      customer,gross,active_from,active_to
      Bakery,${format("%.2f", 100 * (1 + var.tax))},2025-01-06,2025-01-09
    CSV
  }
}
