select
  o.order_id,
  customer_id,
  o.placed_on,
  o.product,
  round(o.net * (1 + $vat), 2) as gross,
  row_number() over (partition by customer_id order by o.placed_on) as nth
from orders o
join customers c using (customer_id)
where o.status <> 'VOID'
