serving "versions" "customer_versions" {
  description = "A new version opens when a customer moves to another country."
  from        = staging.customers
  columns     = [country]
  backdate    = true
}

serving "sql" "dim_customer" {
  description = "Type 2, with a row for the unknown member."
  key         = [customer_key]
  query       = <<-SQL
    select version_id as customer_key, customer_id, country, valid_from, valid_to from customer_versions
    union all
    select 'unknown', null, '??', timestamp '0001-01-01', timestamp '9999-12-31'
  SQL
}

serving "select" "dim_customer_now" {
  description = "Type 1: one row for each customer, which a change overwrites."
  from        = staging.customers
  columns     = [name, country]
}

serving "sql" "dim_date" {
  key   = [day]
  query = <<-SQL
    select d::date as day, strftime(d, '%Y%m%d')::bigint as date_key, strftime(d, '%Y-%m') as month, dayname(d) as weekday
    from generate_series(date '2025-01-01', current_date + interval 1 year, interval 1 day) days(d)
  SQL
}

serving "union" "orders" {
  description   = "Both systems number their orders from 1, so the channel is part of the key."
  from          = [staging.web_orders, staging.shop_orders]
  origin_column = "channel"
}

serving "join" "fct_order" {
  from = serving.orders
  join "left" {
    table = serving.customer_versions
    as    = "customer"
    on    = orders.customer_id == customer.customer_id
    at    = orders.ordered_on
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
    customer_key = coalesce(customer.version_id, "unknown")
    customer_id  = orders.customer_id
    due_on       = date_add("day", 14, orders.ordered_on)
    ordered_key  = ordered.date_key
    shipped_key  = shipped.date_key
    days_to_ship = date_diff("day", ordered.day, shipped.day)
    net_eur      = round(orders.net * rates.eur, 2)
  }
}

serving "top" "largest_order" {
  from     = serving.fct_order
  group_by = [customer_id]
  order_by = [desc(net_eur)]
  columns  = [channel, order_id, net_eur]
}

serving "join" "prospects" {
  description = "Customers without an order."
  from        = serving.dim_customer_now
  join "anti" {
    table = serving.fct_order
    on    = dim_customer_now.customer_id == fct_order.customer_id
  }
  columns = [name]
}

serving "sql" "receivables" {
  description = "What is unpaid, by the days since it was due."
  query       = <<-SQL
    with unpaid as (
      select net_eur - coalesce(paid, 0) as eur, current_date - due_on as days_late
      from fct_order
      left join (select channel, order_id, sum(eur) as paid from payments group by all) using (channel, order_id)
    )
    select case when days_late <= 0 then 'not due' when days_late <= 30 then '1 to 30' else 'over 30' end as age,
      count(*) as orders, sum(eur) as eur
    from unpaid
    where eur > 0
    group by age
  SQL
}
