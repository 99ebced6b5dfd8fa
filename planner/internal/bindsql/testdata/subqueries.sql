select id from a where exists (select 1 from b where b.a_id = a.id and b.n <> a.n)

select id from a where not exists (select * from b where b.g = a.g)

select id from a where n in (select n from b)

select id from a where n not in (select n from c)

select id from a where id not in (select id from b where n > 1)

select id, n in (select n from b where b.g = a.g) as found, n not in (select k from c where k > 1) as lacking from a

select id, n > all (select n from c) as above, n <> any (select n from b where b.g = a.g) as differs from a

select id from a where (g, n) in (select g, n from b)

select id, (g, n) not in (select g, n from b) as lacking from a

select id from a where n = 0 or exists (select 1 from b where b.a_id = a.id)

select id, (select count(*) from b where b.a_id = a.id) as n, (select max(n) + a.g from b where b.n < a.n) as m from a

select id, (select s from a where a.id = b.a_id) as s from b

select id, (select n from b where b.g = a.g order by n desc, id limit 1) as n from a

select id, (select n from b where b.id = 1 or b.id = a.id and false) as n from a

select id from a where n > (select avg(n) from a x where x.g = a.g)

select g, sum(n) as total, (select count(*) from b where b.g = a.g) as others from a group by g
having sum(n) >= (select min(n) from c)

select id, (select count(*) from b where b.g = a.g and exists (select 1 from c where c.n = a.n and c.k = b.g)) as n from a

select id, (select median(n) from (select n from b where b.g = a.g union all select a.n) x) as middle from a

select id, (select count(*) from b where b.a_id = a.id having count(*) = 0) as none from a

select sum((select max(n) from b where b.g = a.g)) as total from a

select exists (select 1 from b where b.a_id = a.id) as has, count(*) from a group by 1

select id, row_number() over (order by id) in (select n from b) as listed from a
