select
  order_id,
%{ for method in methods ~}
  coalesce(sum(amount) filter (where method = '${method}'), 0) as ${method},
%{ endfor ~}
  sum(amount) as paid
from payments
group by order_id
