-- What the dialect calls. SCHEMA stands for the state's schema, which each session has on its search_path.
-- Existing warehouses have these routines, and CREATE OR REPLACE cannot rename a parameter.

-- An error of the user's data, raised from an expression.
CREATE OR REPLACE FUNCTION SCHEMA.cf_fail(message text) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
  RAISE EXCEPTION '%', message;
END $$;

-- Whether text can be read as the type of target.
CREATE OR REPLACE FUNCTION SCHEMA.cf_casts(spelled text, target anyelement) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
  target := spelled;
  RETURN spelled = spelled;
EXCEPTION WHEN data_exception THEN
  RETURN false;
END $$;

-- The rows of a query, for a view that must not depend on what it reads.
CREATE OR REPLACE FUNCTION SCHEMA.cf_rows(query text) RETURNS SETOF record LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY EXECUTE query;
END $$;

-- The exact remainder of two doubles: each subtraction is of numbers within a factor of two, and loses nothing.
CREATE OR REPLACE FUNCTION SCHEMA.cf_mod(a float8, b float8) RETURNS float8
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
  rest float8 := abs(a);
  multiple float8 := abs(b);
BEGIN
  IF rest IN ('Infinity', 'NaN') OR b = 'NaN' THEN
    RETURN 'NaN';
  END IF;
  WHILE multiple <= rest - multiple LOOP
    multiple := multiple * 2;
  END LOOP;
  LOOP
    IF rest >= multiple THEN
      rest := rest - multiple;
    END IF;
    EXIT WHEN multiple = abs(b);
    multiple := multiple / 2;
  END LOOP;
  RETURN sign(a) * rest;
END $$;

-- Grants the rights of a list on a table, a view or a column.
CREATE OR REPLACE PROCEDURE SCHEMA.cf_grant(relation regclass, rights aclitem[], attribute name DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
  r record;
BEGIN
  IF attribute IS NULL THEN
    FOR r IN
      SELECT DISTINCT a.grantee FROM pg_class c, aclexplode(c.relacl) a
      WHERE c.oid = relation AND a.grantee <> c.relowner
    LOOP
      EXECUTE format('REVOKE ALL ON %s FROM %s', relation,
        CASE r.grantee WHEN 0 THEN 'PUBLIC' ELSE r.grantee::regrole::text END);
    END LOOP;
  END IF;
  FOR r IN SELECT * FROM aclexplode(nullif(rights, '{}')) LOOP
    EXECUTE format('GRANT %s %s ON %s TO %s %s', r.privilege_type, '(' || quote_ident(attribute) || ')', relation,
      CASE r.grantee WHEN 0 THEN 'PUBLIC' ELSE r.grantee::regrole::text END,
      CASE WHEN r.is_grantable THEN 'WITH GRANT OPTION' END);
  END LOOP;
END $$;

-- Gives a relation the rights on another, and on the columns that both have.
CREATE OR REPLACE PROCEDURE SCHEMA.cf_inherit(heir regclass, old regclass) LANGUAGE plpgsql AS $$
DECLARE
  r record;
BEGIN
  SELECT relacl INTO r FROM pg_class WHERE oid = old;
  CALL cf_grant(heir, r.relacl);
  FOR r IN
    SELECT o.attname, o.attacl FROM pg_attribute o JOIN pg_attribute n ON n.attrelid = heir AND n.attname = o.attname
    WHERE o.attrelid = old
  LOOP
    CALL cf_grant(heir, r.attacl, r.attname);
  END LOOP;
END $$;

-- Creates an index, unless a value is too long for it.
CREATE OR REPLACE PROCEDURE SCHEMA.cf_index(statement text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE statement;
EXCEPTION WHEN program_limit_exceeded THEN
  NULL;
END $$;

-- Drops the indexes that Chronoform has made.
CREATE OR REPLACE PROCEDURE SCHEMA.cf_unindex(relation regclass) LANGUAGE plpgsql AS $$
DECLARE
  r record;
BEGIN
  FOR r IN
    SELECT indexrelid::regclass AS name FROM pg_index
    WHERE indrelid = relation AND indexrelid::regclass::text ~ '(^|\.)cf_[0-9a-f]{24}$'
  LOOP
    EXECUTE format('DROP INDEX %s', r.name);
  END LOOP;
END $$;

-- Gives a view a query that has more columns. They come after those that it has, so the views that read it stay valid.
CREATE OR REPLACE PROCEDURE SCHEMA.cf_redefine(view_name text, query text)
LANGUAGE plpgsql SET enable_nestloop = on AS $$
DECLARE
  old regclass := to_regclass(view_name);
  names text;
BEGIN
  EXECUTE format('CREATE TEMPORARY VIEW cf_wanted AS %s', query);
  SELECT string_agg(quote_ident(n.attname), ', ' ORDER BY o.attnum, n.attnum) INTO names
  FROM pg_attribute n LEFT JOIN pg_attribute o ON o.attrelid = old AND o.attname = n.attname
  WHERE n.attrelid = 'pg_temp.cf_wanted'::regclass;
  DROP VIEW pg_temp.cf_wanted;
  EXECUTE format('CREATE OR REPLACE VIEW %s %s AS SELECT %s FROM (%s) r', view_name,
    (SELECT 'WITH (' || array_to_string(reloptions, ', ') || ')' FROM pg_class WHERE oid = old), names, query);
END $$;

-- Puts a draft in a table's place. Users' views are pointed at it, never dropped: one that cannot follow is an error.
CREATE OR REPLACE PROCEDURE SCHEMA.cf_replace(
  draft regclass, schema_name text, table_name text, own_views text[], view_queries text[])
LANGUAGE plpgsql SET enable_nestloop = on AS $$
DECLARE
  old regclass := to_regclass(schema_name || '.' || table_name);
  old_views regclass[] := array(SELECT to_regclass(name) FROM unnest(own_views) AS name);
  old_view regclass;
  own_options text;
  displaced regclass[] := '{}';
  views text[];
  statement text;
  rights aclitem[];
BEGIN
  IF (SELECT relrowsecurity FROM pg_class WHERE oid = old) THEN
    RAISE EXCEPTION USING MESSAGE = format('%s has row-level security, which a table with other columns would lose; '
      || 'put the policy on a view, or switch it off and on around this apply', old);
  END IF;
  IF EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = old) THEN
    RAISE EXCEPTION USING MESSAGE = format('%s is in a publication, which a table with other columns would leave; '
      || 'take it out, apply, and add it again', old);
  END IF;
  SELECT array_agg(DISTINCT format('CREATE OR REPLACE VIEW %s %s AS %s',
    v.oid::regclass, 'WITH (' || array_to_string(v.reloptions, ', ') || ')', pg_get_viewdef(v.oid)))
  INTO views
  FROM pg_depend d
  JOIN pg_rewrite w ON d.classid = 'pg_rewrite'::regclass AND w.oid = d.objid
  JOIN pg_class v ON v.oid = w.ev_class
  WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = ANY (old_views || old) AND v.relkind = 'v'
    AND v.oid <> ALL (array_remove(old_views, NULL));

  FOR pass IN 1..2 LOOP -- The first only locks the views, before their table, as readers do.
    FOREACH statement IN ARRAY coalesce(views, '{}') LOOP
      BEGIN
        EXECUTE statement;
      EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
        RAISE EXCEPTION USING MESSAGE = format(
          'the view %s reads %s.%s, whose columns change, and cannot follow (%s); drop it, apply, and create it again',
          substring(statement FROM 'VIEW ((?:"[^"]*"|[^ "])+)'), schema_name, table_name, SQLERRM);
      END;
    END LOOP;
    EXIT WHEN pass = 2;
    -- Setting the same owner locks the view alone. LOCK would take its table too.
    FOREACH old_view IN ARRAY array_remove(old_views, NULL) LOOP
      EXECUTE format('ALTER VIEW %s OWNER TO %s',
        old_view, (SELECT relowner::regrole FROM pg_class WHERE oid = old_view));
    END LOOP;
    IF old IS NULL THEN
      SELECT array_agg(item) INTO rights FROM pg_default_acl, unnest(defaclacl) AS item
      WHERE defaclrole = quote_ident(current_user)::regrole
        AND defaclobjtype = 'r'
        AND defaclnamespace IN (0, schema_name::regnamespace);
      CALL cf_grant(draft, rights);
    ELSE
      CALL cf_inherit(draft, old);
      EXECUTE format('ALTER TABLE %s RENAME TO cf_old_%s', old, old::oid);
      CALL cf_unindex(old);
    END IF;
    EXECUTE format('ALTER TABLE %s SET SCHEMA %s', draft, schema_name);
    EXECUTE format('ALTER TABLE %s RENAME TO %s', draft, table_name);
    FOR i IN 1..cardinality(own_views) LOOP
      old_view := old_views[i];
      SELECT 'WITH (' || array_to_string(reloptions, ', ') || ')' INTO own_options FROM pg_class WHERE oid = old_view;
      BEGIN -- This works while columns are only added.
        EXECUTE format('CREATE OR REPLACE VIEW %s %s AS %s', own_views[i], own_options, view_queries[i]);
      EXCEPTION WHEN invalid_table_definition THEN
        displaced := displaced || old_view;
        EXECUTE format('ALTER VIEW %s RENAME TO cf_old_%s', old_view, old_view::oid);
        EXECUTE format('CREATE VIEW %s %s AS %s', own_views[i], own_options, view_queries[i]);
        CALL cf_inherit(own_views[i]::regclass, old_view);
      END;
    END LOOP;
  END LOOP;

  FOREACH old_view IN ARRAY displaced LOOP
    EXECUTE format('DROP VIEW %s', old_view);
  END LOOP;
  IF old IS NOT NULL THEN
    EXECUTE format('DROP TABLE %s', old);
  END IF;
EXCEPTION WHEN dependent_objects_still_exist THEN
  GET STACKED DIAGNOSTICS statement = PG_EXCEPTION_DETAIL;
  RAISE dependent_objects_still_exist USING DETAIL = regexp_replace(statement, 'cf_old_\d+', table_name, 'g');
END $$;
