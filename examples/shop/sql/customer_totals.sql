with bought as (
  select
    customer_id,
    sum(gross) as gross,
    string_agg(product, ', ' order by nth) as products
  from customer_orders
  group by customer_id
)

select customer_id, c.name, coalesce(b.gross, 0) as gross, b.products
from customers c
left join bought b using (customer_id)
