# A test gives some changes and expects some rows. "chronoform test" runs it in memory.
test "a_cancelled_order_earns_nothing" {
  given {
    table = staging.orders
    csv   = <<-CSV
      _op,_time,order_id,customer,amount,status
      I,2025-01-06,1,Bakery,120.00,OPEN
      I,2025-01-06,2,Bakery,45.00,OPEN
      U,2025-01-09,2,Bakery,45.00,CANCELLED
    CSV
  }
  expect {
    table = serving.revenue
    at    = "2025-01-08"
    csv   = <<-CSV
      customer,total
      Bakery,165
    CSV
  }
  expect {
    table = serving.revenue
    csv   = <<-CSV
      customer,total
      Bakery,120
    CSV
  }
}
