test "a_refund_is_taken_off" {
  given {
    table = staging.payments
    key   = ["payment_id"]
    csv   = <<-CSV
      _op,_time,payment_id,invoice_id,amount
      I,2025-01-07,1,101,100.00
      I,2025-01-08,2,101,20.00
      D,2025-01-09,2,,
    CSV
  }
  expect {
    table = serving.paid
    csv   = <<-CSV
      invoice_id,total
      101,100.00
    CSV
  }
}
