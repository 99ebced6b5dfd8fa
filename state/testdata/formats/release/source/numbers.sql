-- The members of the release's checkpoint that differ from server to server, as the release would write them here.
SELECT json_strip_nulls(json_build_object(
  'server', (SELECT system_identifier FROM pg_control_system()) || '/' || current_database(),
  'lsn', (SELECT (confirmed_flush_lsn - '0/0')::bigint FROM pg_replication_slots WHERE database = current_database()),
  'publication', p.oid::bigint,
  'publication_version', p.xmin::text,
  'tables', (
    SELECT json_object_agg(t.address, json_build_object(
      'oid', t.id::bigint,
      'membership', (SELECT oid::text FROM pg_publication_rel WHERE prrelid = t.id),
      'labels', (
        SELECT json_agg(e.oid || ' ' || e.enumlabel ORDER BY e.oid::text)
        FROM pg_attribute a JOIN pg_enum e ON e.enumtypid = a.atttypid WHERE a.attrelid = t.id),
      'storage', (
        SELECT json_agg(json_build_object(
          'oid', c.oid::bigint, 'filenode', nullif(c.relfilenode::bigint, 0), 'attached', i.xmin::text) ORDER BY c.oid)
        FROM pg_class c LEFT JOIN pg_inherits i ON i.inhrelid = c.oid WHERE t.id IN (c.oid, i.inhparent))))
    FROM (VALUES ('staging.accounts', 'accounts'::regclass::oid), ('staging.shop_visits', 'visits'::regclass::oid))
      AS t (address, id))))
FROM pg_publication p
