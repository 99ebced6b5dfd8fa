serving "select" "dim_customer" {
  from    = staging.customers
  columns = { customer_key = hash("customer", customer_id), name = name, country = country }
}

serving "select" "dim_date" {
  from = staging.calendar
  columns = {
    date_key    = year(day) * 10000 + month(day) * 100 + day(day)
    month       = month
    weekday     = weekday
    working_day = working_day
  }
}

serving "union" "orders" {
  description   = "Both systems number their orders from 1, so the channel is part of the key."
  from          = [staging.web_orders, staging.shop_orders]
  origin_column = "channel"
}

serving "join" "fct_order" {
  from = serving.orders
  join "inner" {
    table = serving.dim_customer
    on    = orders.customer_id == dim_customer.customer_id
  }
  join "inner" {
    table = serving.dim_date
    as    = "ordered"
    on    = orders.ordered_on == ordered.day
  }
  join "left" {
    table = serving.dim_date
    as    = "shipped"
    on    = orders.shipped_on == shipped.day
  }
  join "left" {
    table = staging.rates
    on    = orders.currency == rates.currency && orders.ordered_on >= rates.first_day && orders.ordered_on <= rates.last_day
  }
  # An order has one rate at most. If two are ever valid at once, the apply fails.
  key = [channel, order_id]
  columns = {
    order_key    = hash(orders.channel, orders.order_id)
    customer_key = dim_customer.customer_key
    ordered_key  = ordered.date_key
    shipped_key  = shipped.date_key
    days_to_ship = date_diff("day", ordered.day, shipped.day)
    net_eur      = round(orders.net * rates.eur, 2)
  }
}

serving "top" "largest_order" {
  from     = serving.fct_order
  group_by = [customer_key]
  order_by = [desc(net_eur)]
  columns  = [channel, order_id, net_eur]
}

serving "join" "prospects" {
  description = "Customers without an order."
  from        = serving.dim_customer
  join "anti" {
    table = serving.fct_order
    on    = dim_customer.customer_key == fct_order.customer_key
  }
  columns = [name]
}
