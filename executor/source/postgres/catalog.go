package postgres

import (
	"cmp"
	"context"
	_ "embed" // For the catalog's queries.
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
)

// Each query returns JSON, which is decoded into the types of this file.
var (
	//go:embed server.sql
	serverQuery string
	//go:embed relations.sql
	relationsQuery string
)

type oid = uint32

// The versions that matter, as server_version_num gives them.
const (
	majorVersionUnit = 1_00_00

	oldestVersion   = 15 * majorVersionUnit
	failoverVersion = 17 * majorVersionUnit
	// generatedIdentityVersion refuses updates of a published table whose replica identity has a generated column.
	generatedIdentityVersion = 18 * majorVersionUnit
)

// server is the catalog, but for the details of tables.
type server struct {
	Version int
	// Role is the connection's, quoted for SQL.
	Role     string
	Database string
	Encoding string
	Clock    time.Time
	Standby  bool
	WALLevel string `json:"wal_level"`
	// MostSlots is max_replication_slots.
	MostSlots int `json:"most_slots"`
	// MayPublish means that the role may create a publication.
	MayPublish bool `json:"may_publish"`
	// Publication is the one that the block names, or nil if there is none.
	Publication *publication
	Slots       []slot
	Tables      []catalog.Listing
}

type publication struct {
	OID oid
	// Version changes with its settings.
	Version string
	// ViaRoot is publish_via_partition_root.
	ViaRoot   bool `json:"via_root"`
	AllTables bool `json:"all_tables"`
	// Complete means that it has all four operations.
	Complete bool
	// Owned means that the role may alter it.
	Owned bool
}

// slot is a row of pg_replication_slots.
type slot struct {
	Name     string
	Database string
	// Status is wal_status.
	Status    string
	Temporary bool
	// Confirmed is where the slot stands. It sends no transaction that commits before that.
	Confirmed pglogrepl.LSN
	// Invalidation is why the slot is lost, where the server tells.
	Invalidation string
	// Failover means that standbys keep a copy of the slot.
	Failover bool
	// NearLimit means that it keeps more than half of the WAL that max_slot_wal_keep_size allows.
	NearLimit bool `json:"near_limit"`
	// Retained is the size of the WAL that it keeps, for people.
	Retained      string
	RetainedBytes *int64 `json:"retained_bytes"`
}

// decodedRelations holds those that were last read, by their JSON. Each apply reads them twice, and few ever change.
type decodedRelations map[string]*relation

// relation is a table, a view, or the result of a query. Nothing changes it once it is read.
type relation struct {
	OID oid
	// SQL can follow FROM.
	SQL string
	// Schema is quoted for SQL.
	Schema string
	// Kind is relkind.
	Kind string
	// Owned means that the role has the owner's rights.
	Owned bool
	// Reachable means that the role may use the schema.
	Reachable bool
	// RowSecurity means that policies apply to the role.
	RowSecurity bool `json:"row_security"`
	// HasHeirs means that tables inherit from it that are no partitions.
	HasHeirs bool `json:"has_heirs"`
	// Ancestors lists the partitioned tables that it is a part of.
	Ancestors []oid
	// Narrowed means that the publication has a row filter or a column list for it.
	Narrowed bool
	// Membership changes when the table leaves the publication and comes back.
	Membership string
	// Ancestry changes when a partition leaves its table and comes back.
	Ancestry string
	// Types changes with all that decides the text forms of its types, at any depth. It is empty if nothing does.
	Types string
	// Labels lists the labels of its enums and the fields of its composite types.
	Labels []string
	// Width is the highest number that a column has had.
	Width   int
	Columns []attribute
	Unique  []uniqueIndex
	// Parts is the table itself, then all its partitions.
	Parts []part
}

// The values of relation.Kind that can be streamed.
const (
	plainTable       = "r"
	partitionedTable = "p"
)

// attribute is a column of a relation.
type attribute struct {
	// Number stays with the column for life, and is never used again.
	Number int
	Name   string
	// Native is its type as PostgreSQL writes it.
	Native string
	// Type and Typmod are, for a domain, those of its base.
	Type   oid
	Typmod int32
	// Textual is set for strings and enums.
	Textual bool
	revision
	// Required means NOT NULL.
	Required bool
	// Unvalidated means that it is Required of new rows only.
	Unvalidated bool
	Generated   bool
	// Readable means that the role may select it.
	Readable bool
}

// revision is one state of a column in the catalog. Checkpoints store it.
type revision struct {
	// Version changes with each ALTER of the column, even one that is undone.
	Version string `json:"version"`
	// Declared is its type, which may be a domain.
	Declared oid `json:"declared"`
}

// uniqueIndex is a valid unique index on plain columns, without a WHERE.
type uniqueIndex struct {
	// ID is that of its constraint, if it has one, which outlasts a REINDEX CONCURRENTLY.
	ID oid
	// SQL is its quoted name.
	SQL        string
	Columns    []string
	Primary    bool
	Deferrable bool
}

// part is a table or one of its partitions.
type part struct {
	storage
	// SQL is its quoted name.
	SQL string
	// Rows is an estimate, negative if there is none.
	Rows int64
	// Logged means that its changes go to the WAL.
	Logged bool
	// Unwritten marks a partition that has never held a row.
	Unwritten bool
	// CreatedAttached marks one that was attached by the transaction that made it, and never truncated or rewritten.
	CreatedAttached bool `json:"created_attached"`
	// FullIdentity means that the replica identity is the whole row.
	FullIdentity bool `json:"full_identity"`
	// Identity lists the columns of a replica identity that is an index.
	Identity []string
}

func (s *Source) readServer(ctx context.Context) (*server, error) {
	var found server
	if err := s.queryRow(ctx, serverQuery, s.block.Publication).Scan(&found); err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	found.Clock = found.Clock.UTC()
	return &found, nil
}

// readRelations reads the source tables that the staging tables have now, and those that they have had.
func (o *observation) readRelations(ctx context.Context, tx pgx.Tx) (map[oid]*relation, error) {
	var oids []oid
	for _, t := range o.tables {
		oids = append(oids, t.Listing.ID)
		if t.WasStreamed() {
			oids = append(oids, t.was.OID)
		}
	}
	slices.Sort(oids)
	rows, _ := tx.Query(ctx, relationsQuery, o.block.Publication, slices.Compact(oids)) // CollectRows gives the error.
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	relations, decoded := map[oid]*relation{}, decodedRelations{}
	last := cmp.Or(o.decoded, &decodedRelations{})
	for _, text := range texts {
		r := (*last)[text]
		if r == nil {
			if err := json.Unmarshal([]byte(text), &r); err != nil {
				return nil, fmt.Errorf("read the catalog: %w", err)
			}
		}
		relations[r.OID] = r
		decoded[text] = r
	}
	o.decoded = &decoded
	return relations, nil
}

// relations is readRelations in a transaction of its own.
func (o *observation) relations(ctx context.Context) (relations map[oid]*relation, err error) {
	err = o.transact(ctx, func(tx pgx.Tx) error {
		relations, err = o.readRelations(ctx, tx)
		return err
	})
	return relations, err
}

// describeQuery finds a query's columns without running it.
func (s *Source) describeQuery(ctx context.Context, query string) (*relation, error) {
	const typeQuery = "SELECT format_type(oid, $2), typcategory IN ('S', 'E') FROM pg_type WHERE oid = $1"
	r := &relation{SQL: "(\n" + query + "\n) AS query", Reachable: true}
	err := s.transact(ctx, func(tx pgx.Tx) error {
		described, err := tx.Conn().PgConn().Prepare(ctx, "", "SELECT * FROM "+r.SQL, nil)
		if err != nil {
			return err
		}
		for _, field := range described.Fields {
			a := attribute{Name: field.Name, Type: field.DataTypeOID, Typmod: field.TypeModifier, Readable: true}
			if err := tx.QueryRow(ctx, typeQuery, a.Type, a.Typmod).Scan(&a.Native, &a.Textual); err != nil {
				return err
			}
			r.Columns = append(r.Columns, a)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (s *server) publishes(table oid) bool {
	return slices.ContainsFunc(s.Tables, func(l catalog.Listing) bool { return l.ID == table && l.Published })
}

// slot returns nil if the server has no slot of that name.
func (s *server) slot(name string) *slot {
	if found, ok := catalog.Find(s.Slots, func(other slot) bool { return other.Name == name }); ok {
		return &found
	}
	return nil
}

// primaryKey returns nil if the table has none.
func (r *relation) primaryKey() *uniqueIndex {
	if found, ok := catalog.Find(r.Unique, func(u uniqueIndex) bool { return u.Primary }); ok {
		return &found
	}
	return nil
}

// column returns the zero attribute for a name that the table does not have.
func (r *relation) column(name string) attribute {
	found, _ := catalog.Find(r.Columns, func(a attribute) bool { return a.Name == name })
	return found
}

// columnNumbered returns the zero attribute for a number that the table does not have.
func (r *relation) columnNumbered(number int) attribute {
	found, _ := catalog.Find(r.Columns, func(a attribute) bool { return a.Number == number })
	return found
}

// identifiedBy reports whether the replica identity is a unique index on just these columns.
func (r *relation) identifiedBy(key []string) bool {
	own := r.Parts[0]
	return !own.FullIdentity && len(own.Identity) == len(key) && catalog.ContainsAll(own.Identity, key)
}
