package snowtest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/chronoform/chronoform/planner/dialect"
)

// This file keeps roles and grants. It enforces none of them: each login may do everything.

const (
	identifier = `(?:"(?:[^"]|"")*"|\w+)`
	// objectName is a schema, or a table or a view with its schema.
	objectName = `(` + identifier + `(?:\.` + identifier + `)?)`
)

var (
	createsRole  = regexp.MustCompile(`^CREATE ROLE (` + identifier + `)$`)
	changesGrant = regexp.MustCompile(`^(GRANT|REVOKE) (?:SELECT ON (?:TABLE|VIEW)|(USAGE) ON SCHEMA) ` + objectName +
		` (?:TO|FROM) ROLE (` + identifier + `)$`)
	commentsOnView   = regexp.MustCompile(`(?s)^ALTER VIEW (\S+) ALTER COLUMN (` + identifier + `) COMMENT ('.*')$`)
	commentsOnColumn = regexp.MustCompile(`^COMMENT ON COLUMN (` + identifier + `\.` + identifier + `)\.`)
)

// stored returns a name as Snowflake keeps it.
func stored(written string) string {
	if quoted, isQuoted := strings.CutPrefix(written, `"`); isQuoted {
		return strings.ReplaceAll(strings.TrimSuffix(quoted, `"`), `""`, `"`)
	}
	return strings.ToUpper(written)
}

// grantKey returns the key of a schema, a table or a view in Server.grants.
func grantKey(written string) string { return strings.ToUpper(strings.ReplaceAll(written, `"`, "")) }

// Grantees lists the roles that may use a schema, or read a table or a view, which is written SCHEMA.NAME.
func (s *Server) Grantees(object string) (roles []string) {
	s.locked(func() { roles = slices.Sorted(slices.Values(s.grants[object])) })
	return roles
}

// administer runs a statement, as it was sent, if that creates a role or changes a grant. Like all DDL it commits.
func (s *session) administer(text string) (handled bool, err error) {
	if match := createsRole.FindStringSubmatch(text); match != nil {
		s.locked(func() { s.roles = append(s.roles, stored(match[1])) })
		return true, s.end("COMMIT")
	}
	match := changesGrant.FindStringSubmatch(text)
	if match == nil {
		return false, nil
	}
	if err := s.end("COMMIT"); err != nil {
		return true, err
	}
	key, role := grantKey(match[3]), stored(match[4])
	if isSchema := match[2] != ""; !isSchema && !s.exists(key) {
		return true, fmt.Errorf("object '%s' does not exist or not authorized", key)
	}
	s.locked(func() {
		if !slices.Contains(s.roles, role) {
			err = fmt.Errorf("role '%s' does not exist or not authorized", role)
			return
		}
		s.grants[key] = slices.DeleteFunc(s.grants[key], func(r string) bool { return r == role })
		if match[1] == "GRANT" {
			s.grants[key] = append(s.grants[key], role)
		}
	})
	return true, err
}

// rolesQuery stands for SHOW ROLES, whose first column is not the name.
func (s *session) rolesQuery() string {
	var roles []string
	s.locked(func() {
		for _, role := range s.roles {
			roles = append(roles, dialect.DuckDB{}.Text(role))
		}
	})
	return "SELECT now() AS created_on, unnest([" + strings.Join(roles, ", ") + "]::VARCHAR[]) AS name"
}

// withPrivileges writes the grants into a query that reads them from the information schema.
func (s *session) withPrivileges(query string) string {
	if !strings.Contains(query, "_PRIVILEGES") {
		return query
	}
	text := dialect.DuckDB{}.Text
	onTables := "SELECT '' AS table_schema, '' AS table_name, '' AS grantee, '' AS privilege_type WHERE false"
	onSchemas := "SELECT '' AS object_name, '' AS object_type, '' AS grantee, '' AS privilege_type WHERE false"
	const row = " UNION ALL SELECT %s, %s, %s, '%s'"
	s.locked(func() {
		for _, key := range slices.Sorted(maps.Keys(s.grants)) {
			for _, role := range s.grants[key] {
				if schema, table, isTable := strings.Cut(key, "."); isTable {
					onTables += fmt.Sprintf(row, text(schema), text(table), text(role), "SELECT")
				} else {
					onSchemas += fmt.Sprintf(row, text(schema), "'SCHEMA'", text(role), "USAGE")
				}
			}
		}
	})
	return strings.NewReplacer(
		"INFORMATION_SCHEMA.TABLE_PRIVILEGES", "("+onTables+")",
		"INFORMATION_SCHEMA.OBJECT_PRIVILEGES", "("+onSchemas+")",
	).Replace(query)
}

// withViewComment gives a statement that comments on a view's column the form that DuckDB has for that.
func (s *session) withViewComment(text string, tokens []string) []string {
	if match := commentsOnColumn.FindStringSubmatch(text); match != nil {
		var isView bool
		const query = "SELECT true FROM duckdb_views() WHERE upper(schema_name || '.' || view_name) = ?"
		if s.conn.QueryRowContext(background, query, grantKey(match[1])).Scan(&isView) == nil {
			s.t.Errorf("COMMENT ON COLUMN is not known to take a view: %s", text)
		}
	}
	if !commentsOnView.MatchString(text) {
		return tokens
	}
	statements, _ := split(commentsOnView.ReplaceAllString(text, "COMMENT ON COLUMN $1.$2 IS $3"))
	return statements[0]
}
