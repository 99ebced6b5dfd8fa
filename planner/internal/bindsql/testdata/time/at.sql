serving "join" "inner_at" {
  from = staging.facts
  join "inner" {
    table = staging.dims
    on    = facts.k == dims.k
    at    = facts.happened
  }
  columns = { name = dims.name }
}
-- means
select id, name from facts f join past.dims d on f.k = d.k and _at = shown_at(happened)

serving "join" "semi_and_anti" {
  from = staging.facts
  join "semi" {
    table = staging.dims
    on    = facts.k == dims.k
    at    = facts.due
  }
  join "anti" {
    table = staging.dims
    as    = "other"
    on    = facts.k == other.k && other.grade == 1
    at    = facts.happened
  }
  columns = { n = facts.n }
}
-- means
select id, n from facts f
semi join past.dims d on f.k = d.k and d._at = shown_at(due)
anti join past.dims o on f.k = o.k and o.grade = 1 and o._at = shown_at(happened)

select id, was.name, was.grade, d.name as now from facts f
left join dims was at (timestamp => f.happened) on was.k = f.k
left join dims d on d.k = f.k
-- means
select id, was.name, was.grade, d.name from facts f
left join past.dims was on was.k = f.k and _at = shown_at(happened)
left join dims d on d.k = f.k

select id, d.k from facts f, dims d at (timestamp => f.happened - interval 12 hour) where d.grade = 1
-- means
select id, d.k from facts f, past.dims d where d.grade = 1 and _at = shown_at(f.happened - interval 12 hour)

select id, (select max(grade) from dims at (timestamp => f.happened)) as best,
  exists (from dims d at (timestamp => f.due) where d.k = f.k) as known
from facts f
-- means
select id, (select max(grade) from past.dims where _at = shown_at(f.happened)),
  exists (from past.dims d where d.k = f.k and _at = shown_at(f.due))
from facts f

select name, count(*) as n from dims at (timestamp => date '2024-01-03') group by name
union all select name, k from dims at (timestamp => current_date - 1)
-- means
select name, count(*) from past.dims where _at = shown_at(date '2024-01-03') group by name
union all select name, k from past.dims where _at = shown_at(current_date - 1)
