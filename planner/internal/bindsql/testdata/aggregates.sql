select count(*), count(n), count(distinct s), sum(d), avg(n), sum(f), avg(f), min(day), max(s) from a

select n % 2 as odd, n % 2 + 1, count(*) from a group by n % 2 having odd is not null

select g, s, sum(n), grouping(g, s) from a group by rollup (g, s)

select coalesce(g, 0) as g0, count(g), count(*) from a group by cube (g, s) having count(*) > 1

select id, count(id), max(n) from a group by grouping sets ((id), (), ())

select g, sum(distinct n), avg(distinct d), count(*) filter (where n > 1), count_if(n > 1) from a group by all

select g, string_agg(s, '-' order by n desc nulls first, id) as words from a group by g

select string_agg(distinct s, ', ' order by s desc), string_agg(id order by id) filter (where n > 0) from a

select g, median(n), median(d), median(f), median(s), median(day) from a group by g

select quantile_cont(d, 0.37), quantile_cont(n, 0.9), quantile_disc(s, 0.3), quantile_disc(n, 0),
  percentile_cont(0.25) within group (order by f desc), percentile_disc(0.3) within group (order by d desc)
from a

select g, stddev(n), stddev_pop(d), variance(f), var_pop(f + 1e6), stddev(n::double / 7) from a group by g

select g, bool_and(n > 0), bool_or(s = 'x'), sum(n > 1) from a group by g

select g, arg_max(s, id), arg_min(n, id), any_value(d order by id), first(n order by id), last(s order by n, id) from a
group by g

select arg_max(s, id) filter (where n > 0), count(*) from a where g = 1

select max(total) from (select g, sum(n) as total from b group by g) where g is not null

select 'all' as what from a having count(*) > 2
