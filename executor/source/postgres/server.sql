-- The server, the publication $1, all slots, and the names of all tables. The type server in catalog.go has the fields.
SELECT json_build_object(
  'version', current_setting('server_version_num')::int,
  'role', quote_ident(current_user),
  'database', current_database(),
  'encoding', current_setting('server_encoding'),
  'clock', clock_timestamp(),
  'standby', pg_is_in_recovery(),
  'wal_level', current_setting('wal_level'),
  'most_slots', current_setting('max_replication_slots')::int,
  'may_publish', has_database_privilege(current_database(), 'CREATE'),
  'publication', (
    SELECT json_build_object(
      'oid', oid::bigint,
      'version', xmin::text,
      'via_root', pubviaroot,
      'all_tables', puballtables,
      'complete', pubinsert AND pubupdate AND pubdelete AND pubtruncate,
      'owned', pg_has_role(pubowner, 'USAGE'))
    FROM pg_publication
    WHERE pubname = $1),
  'slots', (
    SELECT json_agg(json_build_object(
      'name', slot_name,
      'database', database,
      'temporary', temporary,
      'status', wal_status,
      -- Older servers lack these two columns, and to_jsonb then gives NULL for them.
      'invalidation', to_jsonb(s) -> 'invalidation_reason',
      'failover', to_jsonb(s) -> 'failover',
      'near_limit', CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_lsn() - restart_lsn > safe_wal_size END,
      'confirmed', (confirmed_flush_lsn - '0/0')::bigint,
      'retained_bytes', CASE WHEN NOT pg_is_in_recovery() THEN (pg_current_wal_lsn() - restart_lsn)::bigint END,
      'retained', CASE WHEN NOT pg_is_in_recovery() THEN pg_size_pretty(pg_current_wal_lsn() - restart_lsn) END))
    FROM pg_replication_slots s),
  'tables', (
    SELECT json_agg(json_build_object(
      'id', c.oid::bigint,
      'schema', n.nspname,
      'name', c.relname,
      'published', p.tablename IS NOT NULL) ORDER BY n.nspname, c.relname)
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN (SELECT DISTINCT schemaname, tablename FROM pg_publication_tables WHERE pubname = $1) p
      ON p.schemaname = n.nspname AND p.tablename = c.relname
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND c.relpersistence <> 't'
      AND n.nspname NOT IN ('pg_catalog', 'information_schema')))
