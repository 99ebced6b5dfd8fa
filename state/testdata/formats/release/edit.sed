s/"aggregate" "overall"/"aggregate" "total"/
s/Orders that are paid/Paid orders/
s/total > 1/total > 2/
s/columns = \["customer_id", "net", "booked"\]/columns = ["customer_id", "net"]/
s/public\.tmp_/public.old_/
