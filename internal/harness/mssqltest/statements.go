package mssqltest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"
	"github.com/sqlc-dev/teesql/parser"
)

// failure is an error that SQL Server would give. The interpreter panics with it; any other panic fails the test.
type failure struct {
	number  int64
	message string
}

func fail(number int64, format string, args ...any) {
	panic(failure{number: number, message: fmt.Sprintf(format, args...)})
}

func unknown(what string) { panic("the simulator does not know " + what) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// only refuses a node that uses other fields than these, so that no clause is ever passed over.
func only(node any, fields ...string) {
	v := reflect.ValueOf(node).Elem()
	for field, content := range v.Fields() {
		isEmptyList := content.Kind() == reflect.Slice && content.Len() == 0
		isUnspecified := content.Kind() == reflect.String && content.String() == "NotSpecified"
		unused := content.IsZero() || isEmptyList || isUnspecified
		if field.IsExported() && !field.Anonymous && !unused && !slices.Contains(fields, field.Name) {
			unknown(v.Type().Name() + "." + field.Name)
		}
	}
}

// run answers a batch.
func (s *session) run(batch string, parameters map[string]constant) (out []byte) {
	var settings Settings
	s.Set(func(current *Settings) { settings = *current })
	if settings.Before != nil && s.user != admin {
		settings.Before(batch)
	}
	if settings.Refuse != nil && s.user != admin {
		if number := settings.Refuse(batch); number != 0 {
			return failure{number: int64(number), message: "The test has refused this batch."}.tokens()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			f, modelled := cause.(failure)
			if !modelled {
				s.t.Errorf("%v, in: %s", cause, batch)
				f = failure{number: 50000, message: fmt.Sprint(cause)}
			}
			out = append(out, f.tokens()...)
			s.changes = nil
		}
	}()
	for _, parsed := range must(parser.Parse(context.Background(), strings.NewReader(batch))).Batches {
		for _, statement := range parsed.Statements {
			out = append(out, s.execute(statement, parameters)...)
			out = append(out, done(doneMore)...)
		}
	}
	return append(out, done(0)...)
}

func (s *session) execute(statement ast.Statement, parameters map[string]constant) []byte {
	switch n := statement.(type) {
	case *ast.SelectStatement:
		only(n, "QueryExpression")
		return (&scope{session: s, parameters: parameters}).query(n.QueryExpression).tokens()
	case *ast.SetTransactionIsolationLevelStatement:
		if n.Level != "ReadCommitted" {
			unknown("the isolation level " + n.Level)
		}
	case *ast.SetCommandStatement, *ast.SetTextSizeStatement:
		return nil // They change nothing that is modelled.
	default:
		if s.user != admin {
			panic("a source must only read")
		}
		s.administer(statement)
	}
	return nil
}

func (s *session) administer(statement ast.Statement) {
	switch n := statement.(type) {
	case *ast.BeginTransactionStatement:
		s.changes = &[]change{}
	case *ast.CommitTransactionStatement:
		s.commit(*s.changes)
		s.changes = nil
	case *ast.InsertStatement:
		s.insert(n.InsertSpecification)
	case *ast.UpdateStatement:
		only(n.UpdateSpecification, "Target", "SetClauses", "WhereClause")
		s.modify(n.UpdateSpecification.Target, n.UpdateSpecification.WhereClause, n.UpdateSpecification.SetClauses)
	case *ast.DeleteStatement:
		only(n.DeleteSpecification, "Target", "WhereClause")
		s.modify(n.DeleteSpecification.Target, n.DeleteSpecification.WhereClause, nil)
	case *ast.ExecuteStatement:
		s.call(n.ExecuteSpecification.ExecutableEntity.(*ast.ExecutableProcedureReference))
	case *ast.IfStatement:
		if (&scope{session: s}).condition(n.Predicate)(nil) {
			s.administer(n.ThenStatement)
		} else {
			s.administer(n.ElseStatement)
		}
	case *ast.CreateLoginStatement:
		s.passwords[n.Name.Value] = n.Source.(*ast.PasswordCreateLoginSource).Password.(*ast.StringLiteral).Value
	case *ast.CreateUserStatement, *ast.CreateSchemaStatement:
		return // Users and schemas exist as soon as they are named.
	case *ast.GrantStatement:
		s.grants[grant(n.Principals[0], n.Permissions[0], n.SecurityTargetObject)] = true
	case *ast.RevokeStatement:
		delete(s.grants, grant(n.Principals[0], n.Permissions[0], n.SecurityTargetObject))
	case *ast.AlterDatabaseSetStatement:
		option := n.Options[0].(*ast.OnOffDatabaseOption)
		s.isolates = option.OptionState == "On"
		if option.OptionKind != "AllowSnapshotIsolation" {
			unknown(option.OptionKind)
		}
	default:
		s.define(statement)
	}
}

func joined(identifiers []*ast.Identifier, separator string) string {
	words := make([]string, len(identifiers))
	for i, identifier := range identifiers {
		words[i] = identifier.Value
	}
	return strings.ToLower(strings.Join(words, separator))
}

func grant(to *ast.SecurityPrincipal, permission *ast.Permission, on *ast.SecurityTargetObject) string {
	securable := ""
	if on != nil {
		securable = joined(on.ObjectName.MultiPartIdentifier.Identifiers, ".")
	}
	return to.Identifier.Value + " " + joined(permission.Identifiers, " ") + " " + securable
}

// may reports whether the user has a permission on the database, or on an object or its schema.
func (s *session) may(permission, object string) bool {
	schema, _, _ := strings.Cut(object, ".")
	prefix := s.user + " " + strings.ToLower(permission) + " "
	return s.user == admin || s.grants[prefix+object] || s.grants[prefix+schema]
}
