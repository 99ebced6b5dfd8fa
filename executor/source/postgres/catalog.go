package postgres

import (
	"context"
	_ "embed" // For the catalog's queries.
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/chronoform/chronoform/executor/source/internal/roster"
)

var (
	//go:embed server.sql
	serverQuery string
	//go:embed relations.sql
	relationsQuery string
)

type oid = uint32

// server is the catalog, but for the details of tables.
type server struct {
	Version int
	// Role is quoted for SQL.
	Role        string
	Database    string
	Clock       time.Time
	Standby     bool
	WALLevel    string `json:"wal_level"`
	MostSlots   int    `json:"most_slots"`
	MayPublish  bool   `json:"may_publish"`
	Publication *publication
	Slots       []slot
	Tables      []roster.Listing
}

type publication struct {
	OID oid
	// Version changes with its settings.
	Version   string
	ViaRoot   bool `json:"via_root"`
	AllTables bool `json:"all_tables"`
	// Complete means that it has all four operations.
	Complete bool
	Owned    bool
}

type slot struct {
	Name, Database, Status string
	Temporary              bool
	Confirmed              pglogrepl.LSN
	// Retained is the size of the WAL that it keeps, for people.
	Retained string
}

// relation is a table, a view, or the result of a query.
type relation struct {
	OID oid
	// SQL can follow FROM, and Schema is quoted too.
	SQL, Schema string
	Kind        string
	Owned       bool
	Reachable   bool
	// Policed means that row-level security applies to this role.
	Policed bool
	// Inherited means that it has children that are no partitions.
	Inherited bool
	Ancestors []oid
	// Narrowed means that the publication has a row filter or a column list for it.
	Narrowed bool
	// Membership changes when it leaves the publication and comes back.
	Membership string
	Columns    []attribute
	Unique     []uniqueIndex
	// Parts is the table itself, then all its partitions.
	Parts []part
}

const (
	plainTable       = "r"
	partitionedTable = "p"
)

type attribute struct {
	Number       int
	Name, Native string
	// Type and Typmod are those of a domain's base.
	Type   oid
	Typmod int32
	// Textual is set for strings and enums, and Labels holds an enum's, or a composite type's fields.
	Textual bool
	Labels  []string

	Required, Generated, Readable bool
}

type uniqueIndex struct {
	SQL                 string
	Columns             []string
	Primary, Deferrable bool
}

type part struct {
	storage
	SQL string
	// Rows is an estimate, negative if there is none.
	Rows   int64
	Logged bool
	// Unwritten marks a partition that has never held a row.
	Unwritten bool
	// The replica identity is the whole row if Full, else these columns, if any.
	Full     bool
	Identity []string
}

func readServer(ctx context.Context, conn *pgx.Conn, publication string) (*server, error) {
	var s server
	if err := conn.QueryRow(ctx, serverQuery, publication).Scan(&s); err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	s.Clock = s.Clock.UTC()
	return &s, nil
}

func readRelations(ctx context.Context, conn *pgx.Conn, publication string, oids []oid) (map[oid]*relation, error) {
	rows, _ := conn.Query(ctx, relationsQuery, publication, oids) // Collecting reports the error.
	list, err := pgx.CollectRows(rows, pgx.RowTo[*relation])
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	relations := map[oid]*relation{}
	for _, r := range list {
		relations[r.OID] = r
	}
	return relations, nil
}

// describeQuery finds a query's columns without running it.
func describeQuery(ctx context.Context, conn *pgx.Conn, query string) (*relation, error) {
	r := &relation{SQL: "(\n" + query + "\n) AS query", Reachable: true}
	described, err := conn.PgConn().Prepare(ctx, "", "SELECT * FROM "+r.SQL, nil)
	if err != nil {
		return nil, err
	}
	for _, field := range described.Fields {
		a := attribute{Name: field.Name, Type: field.DataTypeOID, Typmod: field.TypeModifier, Readable: true}
		err := conn.QueryRow(ctx, "SELECT format_type(oid, $2), typcategory IN ('S', 'E') FROM pg_type WHERE oid = $1", a.Type, a.Typmod).Scan(&a.Native, &a.Textual)
		if err != nil {
			return nil, err
		}
		r.Columns = append(r.Columns, a)
	}
	return r, nil
}

func (s *server) publishes(table oid) bool {
	return slices.ContainsFunc(s.Tables, func(l roster.Listing) bool { return l.ID == table && l.Published })
}

func (s *server) slot(name string) *slot {
	if i := slices.IndexFunc(s.Slots, func(found slot) bool { return found.Name == name }); i >= 0 {
		return &s.Slots[i]
	}
	return nil
}

func (r *relation) primaryKey() *uniqueIndex {
	if i := slices.IndexFunc(r.Unique, func(u uniqueIndex) bool { return u.Primary }); i >= 0 {
		return &r.Unique[i]
	}
	return nil
}

func (r *relation) column(name string) attribute {
	if i := slices.IndexFunc(r.Columns, func(a attribute) bool { return a.Name == name }); i >= 0 {
		return r.Columns[i]
	}
	return attribute{}
}
