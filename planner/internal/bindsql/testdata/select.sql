select g, n from a

select * exclude (f, day) replace (n + 1 as n) rename (s as word) from a where n is not null

select n * 2 as twice, twice + 1 as more, n, n, 7 from a where more > 1

select distinct g, s from a

select distinct on (g) g, id, n from a order by g, n desc nulls first, id

select id, n from a order by n desc, id limit 3

select id from a order by d, id limit 2 offset 1

select id from a order by id offset 2

select distinct n from b order by n + 1 limit 2

select id from a limit 0 -- no rows

select 1 as one, 'x' as word, null as nothing

select * from (values (1, 'a'), (1, 'a'), (2.5, null)) v (n, s)

select i, count(a.id) from generate_series(0, 12, 3) g (i) left join a on a.n = i group by i

select r from range(3, -8, -4) r

select t::date as day, count(a.id) as n
from generate_series(date '2024-01-30', date '2024-02-02', interval 1 day) s (t) left join a on a.day = t::date
group by all

select * from generate_series(date '2024-01-31', date '2024-04-30', interval 1 month)

with x (p, q) as (select g, sum(n) from a group by g), unused as (select 1), y as (select * from x where q > 1)
select x.p, y.q from x left join y on x.p = y.p + 1

with recursive x as (select n from a union select n from b) select * from x

select columns('^(id|d)') from a

select g, n from a union all select g, d from a union all select k, j from c

select g, s from a union select g, s from b order by all limit 4

select n, s from a union all by name select s, a_id from b

select n from a intersect select n from b

select g, n from a except select g, n from b

select n from a intersect all select n from b

select g from a except all select k from c

from (select g, n, s from a) pivot (sum(n) as total, count(*) as rows for s in ('x', 'y' as why, null))

pivot b on g in (1, 2) using max(n) group by s

from (select id, g, n from a) unpivot (value for name in (g, n as number))

from c unpivot include nulls (value for name in (columns(* exclude k)))

select s from a union all select n from b union all select '2024-01-01' union all select day from a

select id, n = any([1, null]) as listed, n <> all([1, 2]) as other from a

with waits as (select id, day::timestamp - timestamp '2024-01-30 12:00' as wait from a)
select b.id, epoch(wait) as seconds from b left join waits on waits.id = b.a_id

select d from generate_series(date '2024-01-30', date '2024-02-02', '1 day') t(d)

select g, quantile_cont(d::decimal(30,2) - 50, 0.35) as wide, quantile_cont(d - 50, 0.25) as narrow from a group by g
