serving "versions" "dim" {
  from    = staging.dims
  columns = [name]
}
-- means
select k, name, version_id(k, since), since, until from names

serving "versions" "backdated" {
  from     = staging.dims
  columns  = [name]
  backdate = true
}
-- means
select k, name, version_id(k, since), if(number = 1, timestamp '0001-01-01', since), until from names

serving "join" "of_dim" {
  from = staging.facts
  join "left" {
    table = serving.dim
    on    = facts.k == dim.k
    at    = facts.happened
  }
  columns = { name = dim.name, version = dim.version_id }
}
-- means
select id, name, version_id(v.k, since) from facts f
left join names v on f.k = v.k and shown_at(happened) >= since and shown_at(happened) < until

select id, v.name, v.valid_from from facts f join backdated v at (timestamp => f.happened) using (k)
-- means
select id, name, if(number = 1, timestamp '0001-01-01', since) from facts f
join names v on f.k = v.k and (number = 1 or shown_at(happened) >= since) and shown_at(happened) < until

select k, name from dim at (timestamp => '2024-01-02 12:00:00')
-- means
select k, name from past.dims where _at = shown_at('2024-01-02 12:00:00')

select k, count(*) as versions, max(valid_to) as last from dim group by k
-- means
select k, count(*), max(until) from names group by k
