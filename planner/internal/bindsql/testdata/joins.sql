select a.id, b.n from a join b on b.a_id = a.id

select * from a left join b using (id, g)

select * from b right join c using (n)

select n, b.id, c.k from b full join c using (n)

select * from (select id, n from a) x full join (select id, n as m from b) y using (id) full join c on c.k = id

select a.id, b.id from a full join b on a.n < b.n

select * from (select id, s from a) x natural join b

select a.s, b.s, c.n from c, b, a where b.a_id = a.id and c.k = b.g and a.n > 0

select a.id, c.n from a cross join c where (a.g = c.k and c.n > 1) or (a.g = c.k and a.n is null)

select a.id, x.one from a left join (select a_id, 1 as one from b) x on x.a_id = a.id where x.one is null or a.g = 1

select a.id from a semi join b on b.a_id = a.id anti join c on c.n = a.n

select a.id, b.id, c.n from a left join (b join c on c.k = b.g) on b.a_id = a.id

select a.id, b.id from a join b on a.g is not distinct from b.g and a.s is not distinct from b.s

select a.id, x.n from a, lateral (select n from b where b.g = a.g order by n desc, id limit 2) x

select a.id, x.total from a left join lateral (select sum(n) as total from b where b.n > a.n) x on true

select a.id, b.id from a left join b on b.a_id = a.id and b.n > (select min(n) from c)
