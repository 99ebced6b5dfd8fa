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

-- The digits of a double that is rounded to a whole number, with halves away from zero. A cast would keep only 15, so
-- it is taken apart into pieces of 43 bits, each of which a bigint holds.
CREATE OR REPLACE FUNCTION SCHEMA.cf_digits(x float8) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
  whole float8 := trunc(x) + trunc(2 * (x - trunc(x)));
  high float8 := trunc(whole / 2::float8 ^ 86);
  middle float8 := trunc((whole - high * 2::float8 ^ 86) / 2::float8 ^ 43);
  low float8 := whole - high * 2::float8 ^ 86 - middle * 2::float8 ^ 43;
BEGIN
  RETURN trunc(high::bigint * 2::numeric ^ 86 + middle::bigint * 2::numeric ^ 43 + low::bigint);
END $$;

-- The binary logarithm of a positive number. It is exact for a power of two, which a quotient of logarithms is not.
CREATE OR REPLACE FUNCTION SCHEMA.cf_log2(x float8) RETURNS float8
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
  estimate float8 := ln(x) / ln(2::float8);
BEGIN
  RETURN CASE WHEN 2::float8 ^ least(round(estimate), 1023) = x THEN round(estimate) ELSE estimate END;
END $$;

-- Upper case with one letter for each letter, as on DuckDB. ICU alone would turn a ligature into several.
CREATE OR REPLACE FUNCTION SCHEMA.cf_upper(original text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
  capitals text := upper(original COLLATE "und-x-icu");
BEGIN
  IF length(capitals) = length(original) THEN
    RETURN capitals;
  END IF;
  RETURN (
    SELECT string_agg(CASE
      WHEN length(upper(letter COLLATE "und-x-icu")) = 1 THEN upper(letter COLLATE "und-x-icu") COLLATE "C"
      WHEN ascii(letter) = 223 THEN chr(7838) -- The sharp s.
      WHEN ascii(letter) BETWEEN 8064 AND 8111 THEN chr(ascii(letter) | 8) -- Greek vowels with a iota below.
      WHEN ascii(letter) IN (8115, 8131, 8179) THEN chr(ascii(letter) + 9)
      ELSE letter END, '' ORDER BY place)
    FROM string_to_table(original, NULL) WITH ORDINALITY AS letters (letter, place));
END $$;

-- The first member with a key, as on DuckDB. The operator -> takes the last.
CREATE OR REPLACE FUNCTION SCHEMA.cf_json_member(object json, wanted text) RETURNS json
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
  SELECT value FROM json_each(CASE WHEN json_typeof(object) = 'object' THEN object END) WITH ORDINALITY
  WHERE key = wanted ORDER BY ordinality LIMIT 1
$$;

-- A JSON value as DuckDB writes it: without spaces, with few escapes, and with each fraction as its double.
CREATE OR REPLACE FUNCTION SCHEMA.cf_json_text(item json) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
  written text := btrim(item::text, E' \t\r\n');
  number float8;
BEGIN
  CASE json_typeof(item)
  WHEN 'object' THEN
    RETURN (
      SELECT concat('{', string_agg(cf_json_text(to_json(key)) || ':' || cf_json_text(value), ',' ORDER BY ordinality),
        '}')
      FROM json_each(item) WITH ORDINALITY);
  WHEN 'array' THEN
    RETURN (
      SELECT concat('[', string_agg(cf_json_text(value), ',' ORDER BY ordinality), ']')
      FROM json_array_elements(item) WITH ORDINALITY);
  WHEN 'string' THEN
    IF item #>> '{}' ~ '[\x0b\x0e\x0f\x1a-\x1f]' THEN
      RAISE EXCEPTION 'json: DuckDB has another escape for a control character in %', written;
    END IF;
    RETURN to_json(item #>> '{}');
  ELSE
    IF written !~ '[0-9][.eE]' THEN
      RETURN CASE written WHEN '-0' THEN '0' ELSE written END;
    END IF;
  END CASE;
  number := written;
  IF number = 0 THEN
    RETURN number::text || '.0';
  ELSIF abs(number) >= 1e-6 AND abs(number) < 1e21 THEN
    RETURN regexp_replace(number::text::numeric::text, '^(-?\d+)$', '\1.0');
  END IF;
  RETURN regexp_replace(number::text, 'e\+?(-?)0*', 'e\1');
END $$;

-- DuckDB's json_extract_string of a value.
CREATE OR REPLACE FUNCTION SCHEMA.cf_json_string(item json) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
  RETURN CASE WHEN json_typeof(item) IN ('string', 'null') THEN item #>> '{}' ELSE cf_json_text(item) END;
END $$;

-- DuckDB's json_array_length of a value.
CREATE OR REPLACE FUNCTION SCHEMA.cf_json_length(item json) RETURNS bigint
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
  SELECT CASE WHEN json_typeof(item) = 'array' THEN json_array_length(item) ELSE 0 END
$$;

-- DuckDB's json_type of a value.
CREATE OR REPLACE FUNCTION SCHEMA.cf_json_type(item json) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
  SELECT CASE
    WHEN json_typeof(item) = 'string' THEN 'VARCHAR'
    WHEN json_typeof(item) <> 'number' THEN upper(json_typeof(item) COLLATE "C")
    WHEN item::text ~ '[.eE]' THEN 'DOUBLE'
    WHEN item::text::numeric NOT BETWEEN -9223372036854775808 AND 18446744073709551615 THEN 'DOUBLE'
    WHEN item::text ~ '-' THEN 'BIGINT'
    ELSE 'UBIGINT' END
$$;

-- DuckDB's json_valid. It fails for a text that only DuckDB may read, with a last comma, NaN or infinity.
CREATE OR REPLACE FUNCTION SCHEMA.cf_json_valid(document text) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
  IF cf_casts(document, NULL::jsonb) THEN
    RETURN true;
  ELSIF cf_casts(document, NULL::json) OR document ~* ',\s*[]}]|(^|[:,[])\s*-?(nan|inf|infinity)\s*($|[],}])' THEN
    RAISE EXCEPTION 'json: only DuckDB can tell whether % is valid', document;
  END IF;
  RETURN false;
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

-- Creates a mart's view, or gives it any other query and keeps its grants. The barrier keeps a reader's own functions
-- from seeing the rows that the view leaves out.
CREATE OR REPLACE PROCEDURE SCHEMA.cf_view(view_name text, query text) LANGUAGE plpgsql SET enable_nestloop = on AS $$
DECLARE
  old regclass := to_regclass(view_name);
  definition text := format('CREATE OR REPLACE VIEW %s WITH (security_barrier) AS %s', view_name, query);
  dependents text;
BEGIN
  EXECUTE definition; -- This works while columns are only added at the end.
EXCEPTION WHEN invalid_table_definition THEN
  BEGIN
    EXECUTE format('ALTER VIEW %s RENAME TO cf_old_%s', old, old::oid);
    EXECUTE definition;
    CALL cf_inherit(view_name::regclass, old);
    EXECUTE format('DROP VIEW %s', old);
  EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS dependents = PG_EXCEPTION_DETAIL;
    BEGIN -- A user's view reads it, so its columns keep their order, and none may go.
      EXECUTE format('ALTER VIEW %s RESET (security_invoker), SET (security_barrier)', old);
      CALL cf_redefine(view_name, query);
    EXCEPTION WHEN invalid_table_definition THEN
      RAISE dependent_objects_still_exist
        USING DETAIL = regexp_replace(dependents, 'cf_old_\d+', (SELECT relname FROM pg_class WHERE oid = old), 'g');
    END;
  END;
END $$;
