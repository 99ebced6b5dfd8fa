-- Each line is an expression over rows.sql, which must give on each warehouse what its text gives on DuckDB.
-- After it, "-- like TEXT" has DuckDB evaluate another text, and "-- refused" or "-- fails" lists the warehouses on
-- which it must not bind, or must end in an error.

-- Literals and arithmetic
1_000
-1.50
.5
00.50
1e3
0.123456789012345678901234567890123456789
9223372036854775808 - 1
'it''s \'
i + k * 2 - -i
+d
-d
d + 1
d - i
d + 0.0005
d * 2
d * k
d * (1 - 0.05) * (1 + 0.1)
wide + fine
wide * 1.5
f * d + i
i + '5'
d + '5.1234'
i / k -- like i / nullif(k, 0)
d / 3
f // 2
i // k -- like i // nullif(k, 0)
i % k -- like i % nullif(k, 0)
d % 0.3
d % 5
mod(f, 2)
wide % 0.00000000000000000007
abs(d) + (@i)
round(d)
round(d, 2)
round(d, 5)
round(d, -1)
round(i, -1)
round(f)
round(f, 2)
round(f * 1e5, 20)
round(f, -2)
floor(d)
ceil(d)
ceiling(f)
floor(i)
trunc(d)
trunc(d, 1)
trunc(d, -2)
trunc(i, -1)
trunc(i, -19)
trunc(f)
trunc(f, 2)
trunc(f, -2)
sign(d) + sign(f) + sign('nan'::double)
sqrt(f)
cbrt(d)
power(d, 2) + 2 ** k + 2 ^ 3
exp(k)
ln(f)
log(f)
log10(i)
log2(f)
floor(log2(8 + 0 * k))
log(2, abs(f) + 1)
pi() + degrees(f) + radians(f)
sin(k) + cos(k) + tan(k) + atan(k) + atan2(k, 2) + asin(k / 20) + acos(k / 20)
isnan(sqrt(f))
isinf(ln(f))
isfinite(ln(f))

-- Comparisons and choices
i = k
d < i
f >= d
wide = fine
wide < fine
wide = wide::decimal(38,20) + 0.00000000000000000001
d in (-99, 1000, 0.5)
s < p
s <> 'a'
i = '6.5'
d = '12.3451'
dt = '2024-01-31 10:00'
dt < ts
ts >= tz
tm > '12:00:00'
b = 't'
b = k
k::varchar = i
i is distinct from k
s is not distinct from p
b is true
b is not false
k is true
not k
b and k > 0 or i is null and s is not null
k between -1 and i
d not between 0.5 and 12
dt between '2024-01-01' and '2024-02-29'
k in (1, 2, null)
k not in (1, i, 2.5)
s in ('a', '')
dt in ('2024-01-31', '1970-01-01')
(i, k) = (1, null)
(i, k) <> (k, i)
(i, k) < (k, 1)
(i, k) >= (1, k)
(i, s) in ((1, 'a'), (null, null))
(i, k) is null
case when b then d when k > 0 then 1 end
case k when 1 then 'one' when 2 then s else 'many' end
case when b then wide else fine end
case when b then dt else '2020-01-01' end
case when b then dt else tz end
case when num = '1' then num::int end
if(b, 1, 2.5)
if(k, i, f)
coalesce(i, k, 0)
coalesce(k, fine)
coalesce(0.5, 1, 100000000000)
coalesce(b, k)
coalesce(s)
ifnull(s, 'none')
nullif(k, 1)
nullif(k, 1.0)
nullif(d, i)
nullif(s, '')
greatest(i, k, d)
least(s, p)
least(dt, other)

-- Casts
d::bigint
f::bigint
f::decimal(20,2)
f::decimal(38,10)
d::decimal(11,1)
d::decimal
d::double
k::numeric(5)
b::int
b::decimal(3,1)
d::boolean
try_cast(i as decimal(19,0)) + try_cast(d / 1000 as decimal(2,2))
try_cast(fine as decimal(2,2))
f::boolean
ts::date
ts::time
tz::date
tz::timestamp
dt::timestamptz
date(ts)
i::varchar || d::text || b::string || dt || ts || tz || tm
f::varchar -- refused snowflake
(k / 20)::decimal(2,2)::varchar
'\x01a'::blob::varchar -- refused postgres snowflake
'1.5'::int + '-2.5'::int
'2024-1-5'::date
'2024-01-05 23:00:00-05'::timestamp
'2024-01-05 23:00:00-05'::timestamptz
'10:30'::time
'6F9619FF-8B86-D011-B42D-00C04FC964FF'::uuid
try_cast(s as uuid)
try_cast(num as bigint)
try_cast(num as decimal(6,2))
try_cast(num as double)
try_cast(num as boolean)
try_cast(moment as date)
try_cast(moment as timestamp)
try_cast(moment as timestamptz)
try_cast(tm::varchar as time)
try_cast(s as time)
try_cast(s as date)
try_cast(s as double)
try_cast(k || 'e2' as bigint) -- fails postgres snowflake
try_cast(d as decimal(4,2))
try_cast(d as decimal(2,0))
try_cast(i as decimal(3,1))
try_cast(wide * 100000000000 as bigint)
try_cast(f as decimal(3,2))
try_cast(f * 1e5 as bigint)
d::varchar::decimal(12,1)
ts::varchar::timestamp
num::bigint -- fails duckdb postgres snowflake
d::decimal(4,2) -- fails duckdb postgres snowflake
i * i * i -- fails duckdb postgres snowflake

-- Texts
s || p || k
concat(s, k, b, null)
concat_ws('é-', s, k, p)
concat_ws(p, s, k)
lower(s)
upper(s)
upper(s || 'ﬁᾳᾀ')
length(s) + len(p) + strlen(s)
substring(s, 2, 3)
substring(s from 2)
substr(s, k)
substring(s, k, 3)
substring(s, k, -2)
substring(s, 3, k)
substring(s, -3, k)
substring(s, k, k)
s[k]
s[k:3]
s[2:k]
s[k:]
s[:k]
left(s, k)
right(s, k)
trim(s)
ltrim(s) || '|' || rtrim(s)
trim(both p from s)
ltrim(s, p) || rtrim(s, 'oa')
lpad(s, k::int, 'xy')
rpad(s, k::int, p || '.')
lpad(s, k, p) -- fails duckdb postgres snowflake
repeat(p, k)
replace(s, p, '<>')
translate(s, 'alaé,', 'xyz')
translate(s, 'a', 'xyz')
translate(s, p, 'x') -- refused snowflake
reverse(trim(s))
reverse(s || 'e' || chr(769)) -- fails postgres snowflake
position(p in s) + instr(s, 'l')
contains(s, p)
starts_with(s, p)
ends_with(s, p)
split_part(s, ',', 2)
split_part(s, p, k)
md5(s) || sha256(s)
sha1(s) -- refused postgres
levenshtein(s, p) -- refused postgres snowflake
ascii(s)
unicode(s)
chr(k::int + 240)
s like p
s like '%\'
s not like 'H_l%'
s ilike '%οδοσ i'
s not ilike p
s like '50!%!_\' escape '!'
s not like '!a%' escape '!'
s ilike 'h\é%' escape '\'
s like p escape '\' -- refused snowflake

-- Regular expressions
regexp_matches(s, '^\w+$')
regexp_matches(s, '(?i)STRAẞE|h.LLO')
regexp_matches(s, '1.l')
regexp_matches(s, '1.l', 's')
regexp_matches(s, '\bline\b \d{2,}$')
regexp_matches(s, '[\\\]^-]|\p{Han}')
regexp_matches(s, '%_\', 'l')
regexp_matches(s, '')
regexp_matches(s, replace(p, '\', '')) -- refused postgres snowflake
s ~ '(a|)(,b?)+?c'
s similar to 'a|[^a]*'
s not similar to '(?:a{1,2})*'
regexp_full_match(s, 'HÉLLO', 'i')
regexp_extract(s, '\d+')
regexp_extract(s, '(\S+)\s+(\S*)', 2)
regexp_extract(s, '^(.*),(.*),', 1)
regexp_extract(s, '(a)', 2)
regexp_extract(s, 'a|aa') -- refused postgres snowflake
regexp_replace(s, '[^a-z]+', '_', 'g')
regexp_replace(s, '(l+)(.?)', '\2\\\1\0&')
regexp_replace(s, '^a', '', 'g')
regexp_replace(s, 'x*', '-')
regexp_replace(s, 'x*', '-', 'g') -- refused postgres snowflake

-- Lists
list_extract(array[1, k], -1)
string_split(s, ',')[k]
str_split(s, 'aa')[k]
len(string_split(s, ', '))
array_length(string_split(s, 'aa'))
list_contains(string_split(s, ','), p)
list_contains([1, 2], k)
k in [1, null, i]
k not in [1, 2.5]
k in []
s in ['a', 'aaa']
[s, p, 'x'][k]
len([1, k])

-- Dates
year(ts) || month(dt) || day(tz) || quarter(ts)
extract(century from ts) || ' ' || decade(ts) || ' ' || millennium(ts)
week(dt) || ' ' || isoyear(dt) || ' ' || yearweek(dt)
dayofweek(dt) || ' ' || isodow(tz) || ' ' || extract(doy from ts) || ' ' || date_part('dow', ts)
hour(tz) || ' ' || minute(ts) || ' ' || second(ts) || ' ' || millisecond(ts) || ' ' || microsecond(other)
hour(dt)
hour(tm) || ' ' || minute(tm) || ' ' || second(tm) || ' ' || microsecond(tm)
epoch(tm)
epoch(ts)
extract(epoch from tz)
epoch_ms(other)
epoch_ms(tz)
epoch_us(dt)
epoch_ms(i)
dayname(dt) || monthname(tz)
last_day(ts)
date_trunc('month', dt)
date_trunc('week', ts)
date_trunc('QUARTER', tz)
date_trunc('hours', other)
date_trunc('millisecond', other)
date_trunc('decade', ts)
date_trunc('century', tz)
date_diff('day', dt, other)
date_diff('week', ts, other)
date_diff('week', ts, tz)
datediff('month', ts, other)
date_diff('quarter', ts, tz)
date_diff('year', '2020-06-01', dt)
date_diff('hour', ts, other)
date_diff('hour', ts, tz)
date_diff('second', ts, other)
date_diff('millisecond', ts, other)
date_sub('month', ts, other)
date_sub('month', other, ts)
date_sub('month', ts, tz)
date_sub('month', tz, ts)
date_sub('year', other, ts)
date_sub('day', ts, other)
date_sub('minute', dt, other)
dt + k -- like dt + k::int
1 + dt - 30
dt - other::date
dt + tm
date_add(dt, interval 1 month)
make_date(2024, 2, abs(k) + 1)
make_date(2023, 2, k + 28) -- fails duckdb postgres snowflake
make_timestamp(2024, 2, 29, abs(k), 4, 5.25)
make_timestamp(i)
to_timestamp(i)
to_timestamp(d)
ts at time zone 'Europe/Warsaw'
tz at time zone 'Europe/Warsaw'
tz at time zone if(b, 'UTC', 'America/New_York')
strftime(ts, '%Y-%m-%d %H:%M:%S.%f|%g')
strftime(tz, '%a %A %b %B %-d/%-m/%y %j %-j it''s {x} 100%%')
strftime('%G-W%V-%u %w %I %-I %p %-H %-M %-S', ts)
strftime(dt, 'always')
strftime(date '0099-01-01' + k::int, '%Y %y')
strftime(dt, '%U') -- refused postgres snowflake
strptime(strftime(ts, '%-d.%-m.%Y %-H:%M'), '%d.%m.%Y %H:%M')
strptime(strftime(ts, '%Y%m%d%H%M%S.%f'), '%Y%m%d%H%M%S.%f')
strptime(moment, '%Y-%m-%d') -- fails duckdb postgres snowflake
try_strptime(moment, '%Y-%m-%d') -- refused postgres snowflake

-- Intervals
dt + interval (k) decade - interval 1 century
dt + interval '1' month
dt - interval '1 year 2 days'
date '1998-12-01' - interval '90' day
ts + interval (k) month + interval (k) week - interval (k) hour
tz + interval (d) day * 0 + interval (k) quarter
ts + interval (d) second
ts + interval 1.5 second + interval (k) millisecond + interval 1.9 day
interval '1 mon 2 d 3:04:05' * k + ts
ts + '1.5 days'
ts + to_days(3) + to_years(1)
tm + interval 20 hour
tm - interval (k) minute
(ts - other)::varchar
(tz - dt)::varchar
(interval '-14 month -1 day -100 hour -0.5 second' * k)::varchar
(interval (k) month - interval (i) second)::varchar
(-interval '2 days ago' + interval '5' + interval '-01:30')::varchar
epoch(ts - other)
epoch(interval (k) month + interval 1 day)
date_part('day', ts - other) || ' ' || hour(ts - other) || ' ' || minute(ts - other) || ' ' || second(ts - other)
year(interval (k) month) || ' ' || month(interval (k) month) || ' ' || quarter(interval (k) month)
hour(interval (k) day)
ts - other > interval 28 day
ts - other between '-1 month' and '1 month'
interval (k) month - interval 1 day > interval 29 day
interval (k) day = interval 48 hour
(interval (k) day + interval (i) second) is null
ts + case when b then interval 1 month when k > 0 then interval (k) hour end
ts + coalesce(interval (k) day, interval 1 year)

-- JSON
doc ->> 'a'
doc ->> '$.n'
doc ->> 't' || (doc ->> 'a')
doc ->> 'z'
doc -> 'o' ->> 'c'
doc -> 'l' -> 2 ->> 'c'
doc ->> 1
doc ->> 'a' = 'x'
json_extract_string(doc, '$.o."k y"')
json_extract_string(doc, '$.l[#-2]') -- refused snowflake
doc ->> 'l' -- fails snowflake
(doc -> 'l')::varchar -- refused snowflake
json_extract(doc, '$')::varchar -- refused snowflake
(doc::json)['a']::varchar -- refused snowflake
('{"a":1,"a":2,"b":[1e2,2.50,-0,-0.0,1e-7,1e21,0.00001,123456789012345678901234]}' -> '$')::varchar -- refused snowflake
json_array_length(doc)::bigint
json_array_length(doc, '$.l')::bigint
json_type(doc) -- refused snowflake
json_type(doc, 'n') -- refused snowflake
json_valid(num) -- refused snowflake
json_valid('[' || k || ',]') -- refused snowflake -- fails postgres
try_cast(num as json)::varchar -- refused snowflake

-- A column that has had no value yet
never + 1 > dt -- like null::boolean
dt - never > 5 -- like null::boolean
ts - never > interval 1 day -- like null::boolean
never = interval 1 day -- like null::boolean
ts + interval (never) day -- like null::timestamp
coalesce(never, dt) -- like dt
coalesce(round(never, 1), abs(never), floor(never), -never, trunc(never), d) -- like d
year(never) + length(never) + date_diff('day', never, dt) + epoch(never) -- like null::double
concat(never, substring(s, never), regexp_extract(s, never), never ->> 'a', upper(never), never[1]) -- like ''
never like 'a' or never in (1, 2) or not never or never::date is null -- like true

-- Years before 1
year(dt - 800000) -- fails postgres snowflake
strftime(dt - 800000, '%Y') -- fails postgres snowflake
(dt - 800000)::varchar -- fails postgres snowflake
