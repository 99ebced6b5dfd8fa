serving "select" "overdue" {
  from    = staging.facts
  where   = id < 8 && due < today()
  columns = { late = date_diff("day", due, today()) > 2, ahead = happened >= date_add("week", -1, today()) }
}
-- means
select id, current_date - due > 2, happened >= current_date - 7 from facts where id < 8 and due < current_date

serving "aggregate" "by_age" {
  from     = staging.facts
  group_by = { is_due = due <= today() }
  columns  = { oldest = max(date_diff("day", due, today())), as_of = today() }
}
-- means
select due <= current_date, max(current_date - due), current_date from facts group by 1

serving "join" "in_on" {
  from = staging.dims
  join "left" {
    table = staging.facts
    on    = facts.k == dims.k && facts.due >= today() && date_add("day", dims.grade, date("2024-01-02")) > today()
  }
  columns = { due = facts.due }
}
-- means
select d.k, id, due from dims d
left join facts f on f.k = d.k and due >= current_date and date '2024-01-02' + grade::int > current_date

select id, due = current_date as eq, current_date <> due as ne, happened > current_date as gt,
  happened <= current_date as le
from facts

select id, due - current_date >= n as far, date_diff('day', happened, current_date) <= n as near from facts

select id, due >= current_date - interval 1 month as recent, due < date_trunc('week', current_date + 2) as earlier,
  year(due) = year(current_date - 2) as this_year
from facts

with aged as (select id, k, current_date - due as age from facts)
select name, case when age <= 0 then 'open' when age <= 2 then 'late' else 'old' end as band, count(*) as n
from aged join dims using (k) group by all

with aged as (select id, k, current_date - due as age from facts)
select d.k, id, age, rank() over (partition by d.k order by age) as place from dims d left join aged using (k)

select a.id, b.id from facts a full join facts b on a.due = b.due and a.due < current_date and b.due + a.id::int > current_date

select id, (select count(*) from facts o where o.k = f.k and o.due < current_date) as overdue from facts f

select day::date as day from generate_series(date '2023-12-30', current_date + 1, interval 1 day) t(day)

select * from (values (1, current_date), (2, current_date - 1), (3, null)) v(n, day)
