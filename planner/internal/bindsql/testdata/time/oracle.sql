-- The versions of dims in which only the name counts, found as runs of equal ticks.
create or replace view names as
with marked as (
  select *, lag(_at) over w is distinct from _at - interval 12 hour or lag(name) over w is distinct from name as opens
  from past.dims window w as (partition by k order by _at)
), numbered as (
  select *, count_if(opens) over (partition by k order by _at) as number from marked
)
select k, name, number, min(_at) as since,
  if(max(_at) = shown_at(timestamp '9000-01-01'), timestamp '9999-12-31', max(_at) + interval 12 hour) as until
from numbered group by all;

create or replace macro hashed(x) as length(x::varchar) || ':' || x::varchar;
create or replace macro version_id(k, since) as sha256(hashed(k) || hashed(replace(since::varchar, ' 00:00:00', '')));
