package snowtest

import (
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
	busy sync.Mutex
	conn *sql.Conn
	// manual means that AUTOCOMMIT is off.
	manual, hasSchema bool
	// transaction is empty outside one. stage is the directory of the temporary stage.
	transaction, stage string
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
	defer func() { <-s.writing }()
	return s.exec(how)
}

func (s *session) request(r Request, count int) reply {
	var before func(Request) error
	if s.locked(func() { s.requests, before = append(s.requests, r), s.before }); before != nil {
		if err := before(r); errors.Is(err, errInternal) {
			return refusal("000603", err.Error())
		} else if err != nil {
			return refusal("000604", err.Error())
		}
	}
	s.busy.Lock()
	defer s.busy.Unlock()
	statements := split(r.SQL)
	if len(statements) != max(count, 1) {
		return refusal("000008", fmt.Sprintf("Actual statement count %d did not match the desired statement count %d.", len(statements), max(count, 1)))
	}
	data := &result{}
	for _, tokens := range statements {
		var err error
		if data, err = s.run(tokens); err != nil {
			return refusal("100038", err.Error())
		}
	}
	if count > 0 { // The driver would fetch the counts of DML, which nothing reads.
		data = &result{StatementType: multiple, ResultIDs: "1", ResultTypes: fmt.Sprint(selects)}
	}
	return reply{Success: true, Data: data}
}

var (
	put      = regexp.MustCompile(`^PUT ('.*') @cf_uploads/(\w+)/ AUTO_COMPRESS = FALSE$`)
	copyInto = regexp.MustCompile(`(?s)^COPY INTO (.*) FROM \((SELECT .* FROM) @cf_uploads/(\w+)/\)\s+FILE_FORMAT = \(TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = \(\)\) PURGE = TRUE$`)
	replaces = regexp.MustCompile(`^(?:CREATE OR REPLACE (?:TABLE|VIEW)|DROP (?:TABLE|VIEW)(?: IF EXISTS)?|GRANT SELECT ON (?:TABLE|VIEW)) (\S+)`)
	renames  = regexp.MustCompile(`^(ALTER (?:TABLE|VIEW) IF EXISTS) (\S+) RENAME TO (\S+?\.)?([^.\s]+)$`)
	clone    = regexp.MustCompile(`^(CREATE .*) CLONE (.*)$`)
)

// informationSchema gives DuckDB's catalog the names that Snowflake's has.
var informationSchema = strings.NewReplacer(
	"INFORMATION_SCHEMA.TABLES", "(SELECT *, table_comment AS comment FROM information_schema.tables)",
	"INFORMATION_SCHEMA.COLUMNS", `(SELECT * REPLACE (
  CASE WHEN data_type = 'VARCHAR' THEN 'TEXT' WHEN data_type = 'DOUBLE' THEN 'FLOAT' WHEN data_type = 'BLOB' THEN 'BINARY'
    WHEN data_type = 'TIMESTAMP' THEN 'TIMESTAMP_NTZ' WHEN data_type LIKE 'TIMESTAMP WITH%' THEN 'TIMESTAMP_LTZ'
    WHEN numeric_scale IS NOT NULL THEN 'NUMBER' ELSE data_type END AS data_type,
  CASE WHEN data_type LIKE '%INT%' THEN 38 ELSE numeric_precision END AS numeric_precision) FROM information_schema.columns)`)

func (s *session) translate(tokens []string) (string, error) {
	t := translation{tokens: tokens, values: map[string]string{"CURRENT_TRANSACTION": "NULLIF('" + s.transaction + "', '')"}}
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
		return s.upload(strings.TrimPrefix(unescape(match[1]), "file://"), match[2])
	} else if match := copyInto.FindStringSubmatch(text); match != nil {
		return s.load(match[1], match[2], filepath.Join(s.stage, match[3]))
	}
	const overwrite = "INSERT OVERWRITE INTO "
	verb := strings.ToUpper(tokens[0])
	writes := verb == "INSERT" || verb == "UPDATE" || verb == "DELETE"
	if writes && s.transaction == "" {
		if err := s.begin(); err != nil {
			return nil, err
		} else if !s.manual {
			defer s.end("COMMIT") //nolint:errcheck // DuckDB rolls a failed one back.
		}
	}
	statement, err := s.translate(tokens)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(statement, overwrite):
		table, _, _ := strings.Cut(strings.TrimPrefix(statement, overwrite), "\n")
		return s.query("DELETE FROM "+table+"; INSERT INTO "+strings.TrimPrefix(statement, overwrite), changes)
	case writes:
		return s.query(statement, changes)
	case verb == "SELECT" || verb == "WITH":
		return s.query(informationSchema.Replace(statement), selects)
	case verb == "BEGIN":
		return &result{}, s.begin()
	case verb == "COMMIT" || verb == "ROLLBACK":
		return &result{}, s.end(verb)
	case verb == "USE":
		s.hasSchema = true
		return &result{}, s.exec("SELECT error('no such schema') WHERE '" + strings.Trim(strings.Fields(statement)[2], `"`) + "' NOT IN (SELECT schema_name FROM duckdb_schemas())")
	}
	if err := s.end("COMMIT"); err != nil { // All the rest is DDL.
		return nil, err
	}
	return &result{}, s.define(statement)
}

func (s *session) define(statement string) error {
	if strings.HasPrefix(statement, "CREATE OR REPLACE TEMPORARY") || strings.HasPrefix(statement, "CREATE TEMPORARY") {
		switch {
		case !s.hasSchema:
			return errors.New("this session does not have a current schema")
		case strings.HasSuffix(statement, "TEMPORARY STAGE CF_UPLOADS"):
			s.stage = s.t.TempDir()
			return nil
		}
		return s.exec(statement)
	}
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	if match := renames.FindStringSubmatch(statement); match != nil {
		return s.rename(match[1], match[2], match[3], match[4])
	}
	plain := strings.Replace(statement, " COPY GRANTS", "", 1)
	if match := replaces.FindStringSubmatch(statement); match != nil && plain != statement && !s.exists(match[1]) {
		s.t.Errorf("with COPY GRANTS, what is new gets no future grants: %s", statement)
	} else if match != nil && plain == statement {
		granting := strings.HasPrefix(statement, "GRANT")
		if s.locked(func() { s.grants[strings.ReplaceAll(match[1], `"`, "")] = granting }); granting {
			return nil
		}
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
			s.grants[strings.ReplaceAll(schema+name, `"`, "")] = s.grants[strings.ReplaceAll(old, `"`, "")]
		})
	}
	return s.exec(verb + " " + old + " RENAME TO " + name)
}

func (s *session) exists(name string) (found bool) {
	const query = "SELECT true FROM information_schema.tables WHERE upper(table_schema || '.' || table_name) = upper(replace(?, '\"', ''))"
	return s.conn.QueryRowContext(background, query, name).Scan(&found) == nil
}

// upload has the driver copy a file to a directory, as it would to a bucket.
func (s *session) upload(path, place string) (*result, error) {
	if s.stage == "" {
		return nil, errors.New("stage CF_UPLOADS does not exist")
	}
	dir := filepath.Join(s.stage, place)
	return &result{Command: "UPLOAD", Sources: []string{path}, Compression: "auto_detect", Stage: &stageInfo{"LOCAL_FS", dir}}, os.MkdirAll(dir, 0o700)
}

func (s *session) load(target, query, dir string) (*result, error) {
	statement, err := s.translate(split("INSERT INTO " + target + " " + query)[0])
	if err != nil {
		return nil, err
	} else if s.transaction == "" {
		defer s.end("COMMIT") //nolint:errcheck // Only a temporary table is loaded outside a transaction, and no other session can see it.
	}
	if err := s.begin(); err != nil {
		return nil, err
	}
	data, err := s.query(statement+" read_parquet('"+strings.ReplaceAll(dir, "'", "''")+"/*')", copies)
	if err != nil {
		return nil, err
	}
	data.Columns, data.Rows = []column{{Name: "file", Type: "text"}, {Name: "rows_loaded", Type: "fixed"}}, [][]*string{{&dir, data.Rows[0][0]}}
	return data, os.RemoveAll(dir)
}
