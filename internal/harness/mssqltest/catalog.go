package mssqltest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	databaseID       = int64(5)
	defaultCollation = "SQL_Latin1_General_CP1_CI_AS"
	// azure is the edition of Azure SQL Database.
	azure = 5
)

// newRelation takes columns written as "name type, ...".
func newRelation(columns string) (r relation) {
	for i, text := range strings.Split(columns, ",") {
		name, typeName, _ := strings.Cut(strings.TrimSpace(text), " ")
		r.columns = append(r.columns, column{sqlType: named(typeName), name: name, label: name, id: int64(i + 1)})
	}
	return r
}

// add appends a row with a value for each column, without changing any copy of the relation.
func (r *relation) add(values ...value) {
	added := row{}
	for i, c := range r.columns {
		if flag, ok := values[i].(bool); ok {
			values[i] = truth(flag)
		}
		added[c.name] = convert(values[i], c.sqlType)
	}
	r.rows = append(slices.Clip(r.rows), added)
}

// catalogView has the documented columns that tell of what is modelled.
func (s *session) catalogView(name string) (r relation, ok bool) {
	switch {
	case name == "sys.databases":
		r = newRelation("name sysname, database_id int, collation_name sysname, is_cdc_enabled bit, " +
			"snapshot_isolation_state tinyint, " +
			"is_read_committed_snapshot_on bit, replica_id uniqueidentifier")
		r.add("master", 1, defaultCollation, false, 1, false, nil)
		var replica value
		if s.settings.HeldBack {
			replica = s.fork
		}
		r.add(databaseName, databaseID, defaultCollation, s.hasCDC, s.isolates, false, replica)
	case name == "sys.database_recovery_status" && s.settings.Edition != azure:
		r = newRelation("database_id int, recovery_fork_guid uniqueidentifier")
		r.add(databaseID, s.fork)
	case name == "sys.security_policies":
		r = newRelation("object_id int, is_enabled bit")
		r.add(1, true)
	case name == "sys.security_predicates":
		r = newRelation("object_id int, target_object_id int, predicate_type_desc nvarchar")
		if t, exists := s.tables[s.settings.Policed]; exists && s.may("view definition", "") {
			r.add(1, t.id, "FILTER")
		}
	case name == "sys.configurations":
		r = newRelation("name nvarchar, value_in_use int")
		r.add("max text repl size (B)", 65536)
	case name == "sys.dm_cdc_log_scan_sessions":
		if !s.may("view database state", "") {
			fail(297, "The user does not have permission to perform this action.")
		}
		r = newRelation("session_id int, start_time datetime, end_time datetime, scan_phase nvarchar, " +
			"tran_count bigint, error_count int, empty_scan_count int, " +
			"log_record_count bigint")
		r.add(0, s.local(), s.local(), "Aggregate", 0, 0, 0, 0)
		if s.settings.Scanning > 0 {
			s.settings.Scanning--
			s.settings.Stopped = s.settings.Scanning > 0
			r.add(len(s.scans)+1, s.local(), nil, "4: Second scan", 0, 0, 0, s.newID())
		}
		for _, scan := range s.scans {
			r.add(scan.id, scan.started, scan.ended, "Done", scan.transactions, 0, scan.empties, scan.transactions)
		}
	case name == s.jobsTable():
		s.checkSelect(name)
		r = newRelation("database_id int, job_type nvarchar, retention bigint")
		r.add(databaseID, "cleanup", s.settings.Retention.Minutes())
		r.add(databaseID, "capture", 0)
	case strings.HasPrefix(name, "sys."):
		return s.objectView(name)
	case s.hasCDC:
		return s.instanceView(name)
	}
	return r, r.columns != nil
}

// jobsTable names the table of the CDC jobs. Azure SQL Database has no msdb.
func (s *session) jobsTable() string {
	if s.settings.Edition == azure {
		return "cdc.cdc_jobs"
	}
	return "msdb.dbo.cdc_jobs"
}

func (s *session) checkSelect(name string) {
	if !s.may("select", name) {
		fail(229, "The SELECT permission was denied on the object '%s'.", name)
	}
}

// objectView shows only the objects on which the user has a permission.
func (s *session) objectView(name string) (relation, bool) {
	schemas := newRelation("schema_id int, name sysname")
	objects := newRelation("object_id int, schema_id int, name sysname, type char, is_ms_shipped bit")
	objects.columns[3].length = 2
	columns := newRelation("object_id int, column_id int, name sysname, system_type_id tinyint, user_type_id int, " +
		"max_length smallint, precision tinyint, " +
		"scale tinyint, collation_name sysname, is_nullable bit, is_computed bit, is_masked bit")
	indexes := newRelation(
		"object_id int, index_id int, is_unique bit, is_primary_key bit, has_filter bit, is_disabled bit")
	indexColumns := newRelation("object_id int, index_id int, column_id int, key_ordinal tinyint")
	partitions := newRelation("partition_id bigint, object_id int, index_id int, rows bigint")
	for _, key := range slices.Sorted(maps.Keys(s.tables)) {
		t := s.tables[key]
		if !s.may("select", key) && !s.may("view definition", "") {
			continue
		}
		if !slices.ContainsFunc(schemas.rows, func(r row) bool { return r["name"] == t.schema }) {
			schemas.add(len(schemas.rows), t.schema)
		}
		kind := "U"
		if t.view != nil {
			kind = "V"
		}
		objects.add(t.id, len(schemas.rows)-1, t.name, kind, t.schema == "cdc")
		for _, c := range t.columns {
			system := c.family().id
			var collation value
			if c.sqlType.name == "hierarchyid" {
				system = clrType
			} else if c.family().holds == texts {
				collation = cmp.Or(c.collation, defaultCollation)
			}
			columns.add(t.id, c.id, c.label, system, c.family().id, c.bytes(), c.precision, c.scale, collation,
				!c.required, c.computed != nil, c.masked)
		}
		const heap, clustered = 0, 1
		rowsIn := heap
		for i, u := range t.unique {
			id := clustered + 1 + i
			if u.primary {
				id = clustered
				rowsIn = clustered
			} else {
				partitions.add(u.partition, t.id, id, len(t.rows))
			}
			indexes.add(t.id, id, true, u.primary, false, false)
			for ordinal, name := range u.columns {
				c, _ := t.column(name)
				indexColumns.add(t.id, id, c.id, ordinal+1)
			}
		}
		if t.view == nil {
			partitions.add(t.partition, t.id, rowsIn, len(t.rows))
		}
	}
	r, ok := map[string]relation{
		"sys.schemas":       schemas,
		"sys.objects":       objects,
		"sys.columns":       columns,
		"sys.indexes":       indexes,
		"sys.index_columns": indexColumns,
		"sys.partitions":    partitions,
	}[name]
	return r, ok
}

func (s *session) instanceView(name string) (relation, bool) {
	tables := newRelation("object_id int, source_object_id int, capture_instance sysname, start_lsn varbinary, " +
		"create_date datetime, partition_switch bit, role_name sysname, " +
		"index_name sysname, filegroup_name sysname, supports_net_changes bit")
	columns := newRelation("object_id int, column_name sysname, column_id int, column_ordinal int")
	keys := newRelation("object_id int, column_name sysname, index_ordinal tinyint, column_id int")
	for _, i := range s.instances {
		tables.add(i.id, i.source, i.name, lsnBytes(i.start), i.created, i.allowsSwitch, i.role, i.index, i.filegroup,
			i.netChanges)
		for ordinal, c := range i.columns {
			columns.add(i.id, c.label, c.id, ordinal+1)
			if slices.Contains(i.key, c.name) {
				keys.add(i.id, c.label, slices.Index(i.key, c.name)+1, c.id)
			} else if slices.Contains(i.included, c.name) {
				keys.add(i.id, c.label, 0, c.id)
			}
		}
	}
	r, ok := map[string]relation{
		"cdc.change_tables":    tables,
		"cdc.captured_columns": columns,
		"cdc.index_columns":    keys,
	}[name]
	if ok {
		s.checkSelect(name)
	}
	return r, ok
}
