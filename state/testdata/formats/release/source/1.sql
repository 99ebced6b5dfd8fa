CREATE TYPE state AS ENUM ('open', 'closed');
CREATE TABLE accounts (
  id integer PRIMARY KEY, name text, state state, balance numeric(10, 2), password text, active boolean, score float8,
  photo bytea, born date, wakes time, seen timestamp, joined timestamptz, token uuid, settings jsonb, tags text[]);
CREATE TABLE visits (id bigint PRIMARY KEY, page text) PARTITION BY RANGE (id);
CREATE TABLE visits_all PARTITION OF visits DEFAULT;
CREATE PUBLICATION shop FOR TABLE accounts, visits WITH (publish_via_partition_root = true);
INSERT INTO accounts VALUES (1, 'Ada', 'open', 10.50, 'secret', true, 0.1, '\x00ff', '1990-01-31', '07:30',
  '2024-01-31 10:00', '2024-01-31 10:00+01', '123e4567-e89b-12d3-a456-426614174000', '{"a": 1}', '{x,y}');
INSERT INTO accounts (id, name, state, balance) VALUES (2, 'Bo', 'open', 1), (3, 'Cy', 'closed', 2);
INSERT INTO visits VALUES (1, 'home');
