serving "select" "paid" {
  description = "Orders that are paid"
  from        = staging.orders
  as          = "o"
  where       = contains(var.paid_states, o.state) && net > 0
  columns = {
    number      = id
    customer_id = o.customer_id
    net         = o["net"]
    gross       = round(self.net * (1 + var.vat), 2)
  }
}

serving "select" "all_columns" {
  from        = staging.rates
  incremental = "none"
}

serving "aggregate" "spent" {
  from     = serving.paid
  group_by = [customer_id]
  having   = total > 1
  columns = {
    total    = sum(gross)
    orders   = count()
    priced   = count(net)
    prices   = count_distinct(net)
    mean     = avg(net)
    smallest = min(net)
    largest  = max(net)
    share    = sum(net > 10 ? net : 0) / count()
  }
}

serving "aggregate" "monthly" {
  from        = staging.orders
  where       = state != "VOID"
  group_by    = { month = date_trunc("month", day), big = net >= 100 }
  columns     = { total = sum(net), weight = sum(net / 4) }
  incremental = "key"
}

serving "aggregate" "overall" {
  from        = staging.orders
  columns     = { orders = count() }
  incremental = "time"
}

serving "top" "biggest" {
  from     = staging.orders
  group_by = ["customer_id"]
  order_by = [desc(net), asc(day), state]
  columns  = [id, net]
}

serving "union" "movements" {
  from          = [staging.orders, staging.refunds]
  origin_column = "kind"
}

serving "join" "report" {
  from = staging.orders
  join "inner" {
    table = staging.customers
    as    = "buyer"
    on    = orders.customer_id == buyer.id
  }
  join "left" {
    table = staging.rates
    on    = rates.currency == orders.currency && rates.day <= orders.day
  }
  where   = buyer.name != null
  columns = { name = buyer.name, value = orders.net * rates.rate }
}

serving "join" "narrowed" {
  from = staging.orders
  join "left" {
    table = staging.parcels
    on    = parcels.order_id == orders.id
  }
  key     = [id]
  columns = [orders.state, parcels.carrier]
}

serving "join" "matched" {
  from = serving.spent
  join "full" {
    table = staging.refunds
    on    = spent.customer_id == refunds.customer_id
  }
  columns = { balance = coalesce(spent.total, 0) - coalesce(refunds.net, 0), lonely = side != "both" }
}

serving "join" "unrefunded" {
  from = staging.customers
  as   = "buyer"
  join "semi" {
    table = staging.orders
    on    = orders.customer_id == buyer.id
  }
  join "anti" {
    table = staging.refunds
    on    = refunds.customer_id == buyer.id
  }
  columns = [buyer.name]
}

serving "aggregate" "balances" {
  from     = staging.accounts
  group_by = [state]
  columns  = { total = sum(balance) }
}

check "amounts" {
  table  = staging.orders
  assert = net >= 0
  over   = "history"
  since  = "2024-01-01"
}

check "names" {
  table    = staging.customers
  as       = "buyer"
  unique   = [name]
  severity = "warn"
}

check "buyers" {
  table = serving.paid
  references {
    table = staging.customers
    as    = "buyer"
    on    = paid.customer_id == buyer.id
  }
}
