package snowtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

var background = context.Background()

// session is a login.
type session struct {
	*Server
	// busy is held during each request.
	busy       sync.Mutex
	conn       *sql.Conn
	parameters map[string]string
	// ended is guarded by the server's mutex.
	ended bool
	// schema is the current schema.
	schema string
	// tag is that of the request under way.
	tag string
	// transaction is the id of the open transaction, or empty.
	transaction string
	// lockedTables lists the tables that the open transaction has locked, in that order.
	lockedTables []string
	// stage is the directory of the temporary stage.
	stage string
	// stageSchema is the schema in which that stage was made.
	stageSchema string
}

func (s *session) abort() {
	s.busy.Lock()
	defer s.busy.Unlock()
	_ = s.end("ROLLBACK") // It cannot fail.
}

func (s *session) close() {
	s.abort()
	_ = s.conn.Close() // It may be closed already.
}

func (s *session) exec(statement string) error {
	_, err := s.conn.ExecContext(background, statement)
	return err
}

func (s *session) begin() error {
	if s.transaction != "" {
		return nil
	}
	s.writing <- struct{}{}
	s.transaction = rand.Text()
	return s.exec("BEGIN")
}

func (s *session) end(how string) error {
	if s.transaction == "" {
		return nil
	}
	s.transaction = ""
	s.lockedTables = nil
	defer func() { <-s.writing }()
	return s.exec(how)
}

func (s *session) request(r Request, count int) reply {
	var before func(Request) error
	var ended bool
	s.locked(func() {
		s.requests = append(s.requests, r)
		before = s.before
		ended = s.ended
	})
	if ended {
		return refusal("390114", "Authentication token has expired. The user must authenticate again.")
	}
	statements, chained := split(r.SQL)
	fail := func(err error, code string) reply {
		if failure, isNumbered := errors.AsType[Failure](err); isNumbered {
			code = failure.Code
		}
		if count > 0 {
			return refusal("100132", fmt.Sprintf(batchTrace, r.SQL, err))
		}
		return refusal(code, err.Error())
	}
	if before != nil {
		if err := before(r); err != nil {
			return fail(err, "000604")
		}
	}
	s.busy.Lock()
	defer s.busy.Unlock()
	found := len(statements) - chained
	wanted := max(count, 1)
	takesAnyCount := count == 0 && s.parameters["MULTI_STATEMENT_COUNT"] == "0"
	if found != wanted && !takesAnyCount {
		return refusal("000008",
			fmt.Sprintf("Actual statement count %d did not match the desired statement count %d.", found, wanted))
	}
	s.tag = r.Tag
	data := &result{}
	for _, tokens := range statements {
		var err error
		if data, err = s.run(tokens); err != nil {
			return fail(err, "100038")
		}
	}
	if count > 0 { // The driver would fetch the counts of DML, which nothing reads.
		data = &result{StatementType: multiple, ResultIDs: "1", ResultTypes: fmt.Sprint(selects)}
	}
	return reply{Success: true, Data: data}
}

const batchTrace = "JavaScript execution error: Uncaught Execution of multiple statements failed on statement " +
	"\"%.30s...\" " +
	"(at line 1, position 0).\n%v in SYSTEM$MULTISTMT at '    throw `Execution of multiple statements failed on " +
	"statement {0}`' position 4"

var (
	put      = regexp.MustCompile(`^PUT ('.*') @(\S*?)\.?cf_uploads/(\w+)/ AUTO_COMPRESS = FALSE$`)
	copyInto = regexp.MustCompile(`(?s)^COPY INTO (.*) FROM \((SELECT .* FROM) @\S*?cf_uploads/(\w+)/\)\s+` +
		`FILE_FORMAT = \(TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = \(\)\) PURGE = TRUE$`)
	replaces = regexp.MustCompile(`^(?:CREATE OR REPLACE (?:TABLE|VIEW)|DROP (?:TABLE|VIEW)(?: IF EXISTS)?) (\S+)`)
	renames  = regexp.MustCompile(`^(ALTER (?:TABLE|VIEW) IF EXISTS) (\S+) RENAME TO (\S+?\.)?([^.\s]+)$`)
	clone    = regexp.MustCompile(`^(CREATE .*) CLONE (.*)$`)
)

// informationSchema gives DuckDB's catalog the names that Snowflake's has.
var informationSchema = strings.NewReplacer(
	"INFORMATION_SCHEMA.TABLES", "(SELECT *, table_comment AS comment FROM information_schema.tables)",
	"INFORMATION_SCHEMA.COLUMNS", `(SELECT * REPLACE (
  CASE WHEN data_type = 'VARCHAR' THEN 'TEXT' WHEN data_type = 'DOUBLE' THEN 'FLOAT'
    WHEN data_type = 'BLOB' THEN 'BINARY' WHEN data_type = 'TIMESTAMP' THEN 'TIMESTAMP_NTZ'
    WHEN data_type LIKE 'TIMESTAMP WITH%' THEN 'TIMESTAMP_LTZ'
    WHEN numeric_scale IS NOT NULL THEN 'NUMBER' ELSE data_type END AS data_type,
  CASE WHEN data_type LIKE '%INT%' THEN 38 ELSE numeric_precision END AS numeric_precision),
  column_comment AS comment
FROM information_schema.columns)`)

func (s *session) translate(tokens []string) (string, error) {
	t := translation{tokens: withoutCollations(tokens), values: map[string]string{}}
	t.values["CURRENT_TRANSACTION"] = "NULLIF('" + s.transaction + "', '')"
	s.locked(func() {
		t.values["SYSDATE"] = time.Now().Add(s.skew).UTC().Format("TIMESTAMP '2006-01-02 15:04:05.999999'")
	})
	translated := strings.TrimSpace(strings.Join(t.list(), ","))
	if t.unknown != nil {
		s.t.Errorf("Snowflake has no %v, in: %s", t.unknown, strings.Join(tokens, ""))
		return "", errors.New("SQL compilation error")
	}
	return translated, nil
}

func (s *session) run(tokens []string) (*result, error) {
	text := strings.TrimSpace(strings.Join(tokens, ""))
	if match := put.FindStringSubmatch(text); match != nil {
		return s.upload(strings.TrimPrefix(unescape(match[1]), "file://"), cmp.Or(match[2], s.schema), match[3])
	}
	if match := copyInto.FindStringSubmatch(text); match != nil {
		return s.load(match[1], match[2], filepath.Join(s.stage, match[3]))
	}
	if handled, err := s.administer(text); handled {
		return &result{}, err
	}
	if text == "SHOW ROLES" {
		return s.query(s.rolesQuery(), selects)
	}
	if rule := brokenRule(text); rule != "" && s.parameters["TIMEZONE"] == "UTC" { // Users may write what they like.
		s.t.Errorf("%s, in: %s", rule, text)
	}
	const overwrite = "INSERT OVERWRITE INTO "
	verb := strings.ToUpper(tokens[0])
	writes := verb == "INSERT" || verb == "UPDATE" || verb == "DELETE"
	if writes && s.transaction == "" {
		if err := s.begin(); err != nil {
			return nil, err
		}
		if s.parameters["AUTOCOMMIT"] != "false" {
			defer s.end("COMMIT") //nolint:errcheck // DuckDB rolls a failed one back.
		}
	}
	s.lock(text, s.tag)
	statement, err := s.translate(s.withViewComment(text, tokens))
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(statement, overwrite):
		table, _, _ := strings.Cut(strings.TrimPrefix(statement, overwrite), "\n")
		return s.query("DELETE FROM "+table+"; INSERT INTO "+strings.TrimPrefix(statement, overwrite), changes)
	case writes:
		return s.query(statement, changes)
	case verb == "SELECT" || verb == "WITH":
		return s.query(s.withPrivileges(informationSchema.Replace(statement)), selects)
	case verb == "BEGIN":
		return &result{}, s.begin()
	case verb == "COMMIT" || verb == "ROLLBACK":
		return &result{}, s.end(verb)
	case verb == "USE":
		s.schema = strings.Fields(statement)[2]
		const check = "SELECT error('no such schema') WHERE '%s' NOT IN (SELECT schema_name FROM duckdb_schemas())"
		return &result{}, s.exec(fmt.Sprintf(check, strings.Trim(s.schema, `"`)))
	}
	if err := s.end("COMMIT"); err != nil { // All the rest is DDL.
		return nil, err
	}
	return &result{}, s.define(statement)
}

func (s *session) define(statement string) error {
	if strings.HasPrefix(statement, "CREATE OR REPLACE TEMPORARY") || strings.HasPrefix(statement, "CREATE TEMPORARY") {
		switch {
		case s.schema == "":
			return errors.New("this session does not have a current schema")
		case strings.Contains(statement, "TEMPORARY STAGE"):
			s.stage = s.t.TempDir()
			s.stageSchema = s.schema
			return nil
		case !strings.HasSuffix(s.schema, `_CHRONOFORM"`):
			s.t.Errorf("a temporary table is made in %s, where it may hide a table", s.schema)
		}
		return s.exec(statement)
	}
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	if strings.HasPrefix(statement, "CREATE SCHEMA") {
		s.schema = statement[strings.LastIndex(statement, " ")+1:]
	}
	if match := renames.FindStringSubmatch(statement); match != nil {
		return s.rename(match[1], match[2], match[3], match[4])
	}
	plain := strings.Replace(statement, " COPY GRANTS", "", 1)
	if match := replaces.FindStringSubmatch(statement); match != nil && plain != statement && !s.exists(match[1]) {
		s.t.Errorf("with COPY GRANTS, what is new gets no future grants: %s", statement)
	} else if match != nil && plain == statement {
		s.locked(func() { delete(s.grants, grantKey(match[1])) })
	}
	return s.exec(clone.ReplaceAllString(plain, "$1 AS FROM $2"))
}

// rename keeps the grants. Without a schema, Snowflake would move the relation to the session's.
func (s *session) rename(verb, old, schema, name string) error {
	if schema == "" || !strings.HasPrefix(old, schema) {
		s.t.Errorf("%s would leave its schema", old)
	}
	if s.exists(old) {
		s.locked(func() {
			s.grants[grantKey(schema+name)] = s.grants[grantKey(old)]
			delete(s.grants, grantKey(old))
		})
	}
	return s.exec(verb + " " + old + " RENAME TO " + name)
}

func (s *session) exists(name string) (found bool) {
	const query = "SELECT true FROM information_schema.tables " +
		"WHERE upper(table_schema || '.' || table_name) = upper(replace(?, '\"', ''))"
	return s.conn.QueryRowContext(background, query, name).Scan(&found) == nil
}

// upload has the driver copy a file to a directory, as it would to a bucket.
func (s *session) upload(path, schema, place string) (*result, error) {
	if s.stage == "" || schema != s.stageSchema {
		return nil, fmt.Errorf("stage %s.CF_UPLOADS does not exist or not authorized", schema)
	}
	dir := filepath.Join(s.stage, place)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	stage := &stageInfo{Type: "LOCAL_FS", Location: dir}
	return &result{Command: "UPLOAD", Sources: []string{path}, Compression: "auto_detect", Stage: stage}, nil
}

func (s *session) load(target, query, dir string) (*result, error) {
	insert, _ := split("INSERT INTO " + target + " " + query)
	statement, err := s.translate(insert[0])
	if err != nil {
		return nil, err
	}
	if s.transaction == "" {
		// Only a temporary table is loaded outside a transaction, and no other session can see it.
		defer s.end("COMMIT") //nolint:errcheck // DuckDB rolls a failed commit back.
	}
	if err := s.begin(); err != nil {
		return nil, err
	}
	data, err := s.query(statement+" read_parquet('"+strings.ReplaceAll(dir, "'", "''")+"/*')", copies)
	if err != nil {
		return nil, err
	}
	data.Columns = []column{{Name: "file", Type: "text"}, {Name: "rows_loaded", Type: "fixed"}}
	data.Rows = [][]*string{{&dir, data.Rows[0][0]}}
	return data, os.RemoveAll(dir)
}
