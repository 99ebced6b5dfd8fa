test "a_customer_is_summed_over_regions" {
  given {
    table = serving.revenue
    key   = ["region", "customer"]
    csv   = <<-CSV
      region,customer,gross
      eu,Bakery,120
      us,Bakery,107
      us,Florist,10
    CSV
  }
  expect {
    table = serving.totals
    csv   = <<-CSV
      customer,gross
      Bakery,227
      Florist,10
    CSV
  }
}
