-- The tables $2, and how the publication $1 has them. The type relation in catalog.go has the fields.
-- Checkpoints store membership, ancestry, types and labels, so a change of their text would reload every table.
WITH RECURSIVE base_types (oid, base, typmod) AS ( -- Each domain with the type at its bottom.
  SELECT oid, oid, -1
  FROM pg_type
  WHERE typtype <> 'd' AND oid IN (SELECT typbasetype FROM pg_type WHERE typtype = 'd')
  UNION ALL
  SELECT d.oid, b.base, greatest(d.typtypmod, b.typmod)
  FROM pg_type d
  JOIN base_types b ON b.oid = d.typbasetype
  WHERE d.typtype = 'd'
), parts (root, oid, attached) AS ( -- Each table and its partitions, with the transactions that attached those.
  SELECT oid, oid, '' FROM unnest($2::oid[]) AS oid
  UNION ALL
  SELECT p.root, i.inhrelid, i.xmin::text
  FROM parts p
  JOIN pg_class c ON c.oid = p.oid AND c.relkind = 'p'
  JOIN pg_inherits i ON i.inhparent = p.oid
), used_types (root, oid) AS ( -- The types of each table's columns, and those that they are made of.
  SELECT attrelid, atttypid FROM pg_attribute WHERE attrelid = ANY ($2::oid[]) AND attnum > 0 AND NOT attisdropped
  UNION
  SELECT u.root, inner_type.oid
  FROM used_types u
  JOIN pg_type t ON t.oid = u.oid,
  LATERAL (
    VALUES (t.typbasetype), (t.typelem)
    UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
    UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
  ) AS inner_type (oid)
  WHERE inner_type.oid <> 0
), changing_types AS MATERIALIZED ( -- Those of them whose text form can change. Each table searches this list.
  SELECT u.root, t.oid, t.typrelid
  FROM used_types u
  JOIN pg_type t ON t.oid = u.oid
  WHERE t.typtype IN ('e', 'c') OR t.oid = 'money'::regtype
), indexes AS NOT MATERIALIZED ( -- The indexes that keep plain columns unique in all rows.
  SELECT i.*, (
    SELECT json_agg(a.attname ORDER BY k.n)
    FROM unnest(i.indkey::int2[]) WITH ORDINALITY AS k (attnum, n)
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
    WHERE k.n <= i.indnkeyatts) AS columns
  FROM pg_index i
  WHERE i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
)
SELECT json_build_object(
  'oid', c.oid::bigint,
  'sql', format('%I.%I', n.nspname, c.relname),
  'schema', quote_ident(n.nspname),
  'kind', c.relkind,
  'owned', pg_has_role(c.relowner, 'USAGE'),
  'reachable', has_schema_privilege(n.oid, 'USAGE'),
  'row_security', row_security_active(c.oid),
  'has_heirs', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
  'ancestors', (SELECT json_agg(relid::oid::bigint) FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid),
  'narrowed', EXISTS (
    SELECT FROM pg_publication_rel
    WHERE prpubid = pub.oid AND prrelid = c.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)),
  'membership', concat_ws(' ',
    (SELECT string_agg(oid::text, ' ' ORDER BY oid)
     FROM pg_publication_rel
     WHERE prpubid = pub.oid AND prrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)))),
    (SELECT s.oid || '/' || d.xmin::text
     FROM pg_publication_namespace s
     JOIN pg_depend d
       ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = 'pg_namespace'::regclass
     WHERE s.pnpubid = pub.oid AND s.pnnspid = n.oid)),
  'ancestry', (
    SELECT concat_ws(' ',
      string_agg(i.xmin::text, ' ' ORDER BY i.inhrelid),
      string_agg(s.oid || '/' || d.xmin::text, ' ' ORDER BY i.inhrelid))
    FROM pg_partition_ancestors(c.oid) a
    JOIN pg_inherits i ON i.inhrelid = a.relid
    JOIN pg_depend d
      ON d.classid = 'pg_class'::regclass AND d.objid = i.inhparent AND d.refclassid = 'pg_namespace'::regclass
    LEFT JOIN pg_publication_namespace s ON s.pnpubid = pub.oid AND s.pnnspid = d.refobjid),
  'types', (
    SELECT md5(string_agg(part, ' ' ORDER BY part COLLATE "C"))
    FROM changing_types t,
    LATERAL (
      SELECT e.oid || '/' || e.xmin::text FROM pg_enum e WHERE e.enumtypid = t.oid
      UNION ALL
      SELECT m.attrelid || '.' || m.attnum || '/' || m.atttypid
      FROM pg_attribute m
      WHERE m.attrelid = t.typrelid AND m.attnum > 0
      UNION ALL
      SELECT current_setting('lc_monetary') WHERE t.oid = 'money'::regtype
    ) AS text_form (part)
    WHERE t.root = c.oid),
  'labels', (
    SELECT json_agg(label)
    FROM changing_types t,
    LATERAL (
      SELECT e.oid || ' ' || e.enumlabel FROM pg_enum e WHERE e.enumtypid = t.oid
      UNION ALL
      SELECT m.attrelid || '.' || m.attnum FROM pg_attribute m WHERE m.attrelid = t.typrelid AND NOT m.attisdropped
    ) AS labels (label)
    WHERE t.root = c.oid),
  'width', c.relnatts,
  'columns', (
    SELECT json_agg(json_build_object(
      'number', a.attnum,
      'name', a.attname,
      'native', format_type(a.atttypid, a.atttypmod),
      'type', coalesce(b.base, a.atttypid)::bigint,
      'typmod', greatest(a.atttypmod, b.typmod),
      -- As a join, this would read all of pg_type for each table.
      'textual', (SELECT typcategory IN ('S', 'E') FROM pg_type WHERE oid = coalesce(b.base, a.atttypid)),
      'declared', a.atttypid::bigint,
      'version', a.xmin::text,
      'required', a.attnotnull,
      'unvalidated', EXISTS (
        SELECT FROM pg_constraint
        WHERE conrelid = c.oid AND contype = 'n' AND conkey = ARRAY[a.attnum] AND NOT convalidated),
      'generated', a.attgenerated <> '',
      'readable', has_column_privilege(c.oid, a.attnum, 'SELECT')) ORDER BY a.attnum)
    FROM pg_attribute a
    LEFT JOIN base_types b ON b.oid = a.atttypid
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
  'unique', (
    SELECT json_agg(json_build_object(
      'sql', quote_ident(x.relname),
      'columns', i.columns,
      'primary', i.indisprimary,
      'deferrable', NOT i.indimmediate,
      'id', coalesce((
        SELECT min(k.oid)
        FROM pg_constraint k
        WHERE k.conrelid = c.oid AND k.conindid = x.oid AND k.contype IN ('p', 'u')), x.oid)::bigint))
    FROM indexes i
    JOIN pg_class x ON x.oid = i.indexrelid
    WHERE i.indrelid = c.oid),
  'parts', (
    SELECT json_agg(json_build_object(
      'oid', l.oid::bigint,
      'filenode', l.relfilenode::bigint,
      'attached', p.attached,
      'sql', format('%s.%I', l.relnamespace::regnamespace, l.relname),
      'rows', l.reltuples::bigint,
      'logged', l.relpersistence = 'p' AND l.relkind IN ('r', 'p'),
      'full_identity', l.relreplident = 'f',
      'unwritten',
        CASE WHEN l.oid = c.oid THEN false ELSE l.relfilenode IN (0, l.oid) AND pg_relation_size(l.oid) = 0 END,
      'created_attached',
        l.relfilenode IN (0, l.oid) AND p.attached = (SELECT xmin::text FROM pg_type WHERE oid = l.reltype),
      'identity', (
        SELECT i.columns
        FROM indexes i
        WHERE i.indrelid = l.oid
          AND i.indimmediate
          AND CASE l.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END))
      ORDER BY l.oid <> c.oid, l.oid)
    FROM parts p
    JOIN pg_class l ON l.oid = p.oid
    WHERE p.root = c.oid))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_publication pub ON pub.pubname = $1
WHERE c.oid = ANY ($2::oid[])
