select id, row_number() over (partition by g order by n desc, id) as nth from a

select * from (select *, row_number() over (partition by g order by n, id) as nth from b) where nth = 1

select id, g from a qualify row_number() over (partition by g % 2 order by s desc, id) <= 2

select id, row_number() over (partition by g order by id) as nth from a qualify nth = 2

select n, rank() over w, dense_rank() over w, percent_rank() over w, cume_dist() over w from a window w as (order by n)

select id, ntile(3) over (order by id), lag(s) over (order by id), lead(d, 2, 0) over (order by id) from a

select id, lag(n ignore nulls) over w, lead(s, 2, 'none' ignore nulls) over w, lag(id, n) over w, lead(n, -1) over w from a
window w as (partition by g order by id)

select id, first_value(s) over w, last_value(n ignore nulls) over w, nth_value(d, 2) over w from a
window w as (order by id rows between 2 preceding and 1 following)

select id, sum(d) over (partition by g order by n), avg(f) over (order by id rows 2 preceding),
  count(*) filter (where n > 0) over (order by n desc range between 1 preceding and current row)
from a

select id, sum(n) over (order by day range between interval 1 day preceding and current row),
  count(*) over (order by day range between interval 1 month preceding and current row),
  max(s) over (order by d range between 0.03 preceding and 0.03 following)
from a

-- not on snowflake
select id, sum(n) over (order by g groups between 1 preceding and 1 following exclude group),
  string_agg(s, '+') over (order by id rows between 2 preceding and current row exclude current row)
from a

select id, stddev(n) over w, bool_or(n > 1) over w, min(n > 1) over w from a window w as (order by id)

-- not on postgres, snowflake
select id, median(d) over w, count(distinct n) over w, avg(distinct n) over w from a window w as (order by id rows 3 preceding)

select id, n / sum(n) over (partition by g) as share, count(distinct s) over () as words, median(n) over (partition by s) from a

select g, sum(n) as total, sum(sum(n)) over (order by g) as running from a group by g
