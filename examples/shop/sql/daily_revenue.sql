with days as (
  select midnight::date as day
  from generate_series(date '2025-03-01', date '2025-03-07', interval 1 day) as spine (midnight)
)

select day, count(o.order_id) as orders, coalesce(sum(o.gross), 0) as gross
from days
left join customer_orders o on o.placed_on = day
group by day
