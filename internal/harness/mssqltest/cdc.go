package mssqltest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqlc-dev/teesql/ast"
)

const mapping = "cdc.lsn_time_mapping"

// instance is a capture instance.
type instance struct {
	// id is the object id of its change table.
	id int64
	// source is the object id of the table that it captures.
	source int64
	name   string
	// These are the options of sp_cdc_enable_table. The first three are nil if they were not given.
	role, index, filegroup   value
	netChanges, allowsSwitch bool
	// start is the first LSN that it has.
	start   uint64
	created time.Time
	// columns holds the captured columns, as they were when it was made.
	columns []column
	// key holds the key columns of its index.
	key []string
	// included holds the other columns of that index.
	included []string
}

func (i instance) table() string { return "cdc." + strings.ToLower(i.name) + "_ct" }

// newLSN leaves room after the last one, and carries into the next byte often.
func (s *Simulator) newLSN() uint64 {
	s.lastLSN += 0x10
	return s.lastLSN
}

// lsnBytes returns an LSN as the binary(10) that SQL Server shows.
func lsnBytes(lsn uint64) []byte { return binary.BigEndian.AppendUint64([]byte{0, 0}, lsn) }

func (s *Simulator) instancesOf(t table) (list []instance) {
	for _, i := range s.instances {
		if i.source == t.id {
			list = append(list, i)
		}
	}
	return list
}

// call runs a system procedure, with named arguments.
func (s *session) call(n *ast.ExecutableProcedureReference) {
	args := map[string]value{}
	for _, p := range n.Parameters {
		if p.Variable == nil {
			p.Variable = &ast.VariableReference{Name: "@db_name"}
		}
		args[p.Variable.Name] = (&scope{session: s}).scalar(p.ParameterValue).of(nil)
	}
	take := func(name string, required bool) value {
		v, given := args[name]
		delete(args, name)
		if required && !given {
			fail(201, "The procedure expects parameter '%s', which was not supplied.", name)
		}
		return v
	}
	text := func(name string, required bool) string {
		v, _ := take(name, required).(string)
		return v
	}
	source := func() table {
		return s.table(strings.ToLower(text("@source_schema", true) + "." + text("@source_name", true)))
	}
	switch name := nameOf(n.ProcedureReference.ProcedureReference.Name); name {
	case "sys.sp_cdc_start_job":
		s.settings.Stopped = false
		if s.settings.Edition == azure {
			fail(2812, "Could not find stored procedure '%s'.", name)
		}
	case "sys.sp_cdc_scan":
		s.scan()
	case "sys.sp_cdc_enable_db", s.settings.Cloud:
		take("@db_name", name == s.settings.Cloud)
		if s.settings.Cloud != "" && name != s.settings.Cloud {
			fail(22902, "Caller is not authorized to initiate the requested action. Sysadmin privileges are required.")
		}
		s.hasCDC = true
		history := newRelation("object_id int, required_column_update bit, ddl_lsn varbinary")
		s.store(s.newTable("cdc", "ddl_history", history))
		times := newRelation("start_lsn varbinary, tran_begin_time datetime, tran_end_time datetime, tran_id varbinary")
		s.store(s.newTable("cdc", "lsn_time_mapping", times))
	case "sys.sp_cdc_enable_table":
		index := take("@index_name", false)
		s.enable(source(), text("@capture_instance", false), text("@captured_column_list", false), index != nil)
		made := &s.instances[len(s.instances)-1]
		made.role = take("@role_name", true)
		made.index = index
		made.filegroup = take("@filegroup_name", false)
		made.netChanges = take("@supports_net_changes", false) != int64(0) && made.key != nil
		made.allowsSwitch = take("@allow_partition_switch", false) != int64(0)
	case "sys.sp_cdc_disable_table":
		s.disable(source(), text("@capture_instance", true))
	case "sys.sp_cdc_change_job":
		take("@job_type", true)
		s.settings.Retention = time.Duration(take("@retention", true).(int64)) * time.Minute
	case "sys.sp_cdc_cleanup_change_table":
		take("@threshold", false)
		s.cleanUp(text("@capture_instance", true), binary.BigEndian.Uint64(take("@low_water_mark", true).([]byte)[2:]))
	default:
		unknown(name)
	}
	if len(args) > 0 {
		unknown(fmt.Sprint("the arguments ", args))
	}
}

// enable adds an instance. A named index is taken to be the table's last.
func (s *Simulator) enable(t table, name, columns string, byIndex bool) {
	name = cmp.Or(name, t.schema+"_"+t.name)
	switch {
	case !s.hasCDC:
		fail(22901, "The database '%s' is not enabled for Change Data Capture.", databaseName)
	case len(s.instancesOf(t)) == 2:
		fail(22962, "Two capture instances already exist for source table '%s'.", t.name)
	case slices.ContainsFunc(s.instances, func(i instance) bool { return i.name == name }):
		fail(22926, "The capture instance name '%s' already exists in the current database.", name)
	}
	changes := s.newTable("cdc", name+"_CT",
		newRelation(
			"__$start_lsn varbinary, __$end_lsn varbinary, __$seqval varbinary, __$operation int, __$command_id int"))
	i := instance{id: changes.id, source: t.id, name: name, start: s.newLSN(), created: s.local()}
	listed := strings.Split(strings.NewReplacer("[", "", "]", "").Replace(strings.ToLower(columns)), ", ")
	for _, c := range t.columns {
		if columns == "" || slices.Contains(listed, c.name) {
			i.columns = append(i.columns, c)
			if c.sqlType.name == "timestamp" {
				c.sqlType = named("binary", 8)
			}
			changes.columns = append(changes.columns, column{sqlType: c.sqlType, name: c.name, label: c.label})
		}
	}
	for _, u := range t.unique {
		if u.primary || byIndex {
			i.key = u.columns
			i.included = u.included
		}
	}
	s.instances = append(slices.Clip(s.instances), i)
	s.now = s.now.Add(commitTakes)
	s.store(changes)
}

func (s *Simulator) disable(t table, name string) {
	s.instances = slices.DeleteFunc(slices.Clone(s.instances), func(i instance) bool {
		gone := i.source == t.id && (name == "all" || name == i.name)
		if gone {
			delete(s.tables, i.table())
		}
		return gone
	})
}

// CleanUp runs the cleanup job, which counts the retention back from the newest entry.
func (s *Simulator) CleanUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := s.table(mapping).rows
	oldest := entries[len(entries)-1]["tran_end_time"].(time.Time).Add(-s.settings.Retention)
	firstKept := slices.IndexFunc(entries, func(r row) bool { return compare(r["tran_end_time"], oldest) >= 0 })
	mark := entries[firstKept]["start_lsn"].([]byte)
	for _, i := range s.instances {
		s.cleanUp(i.name, binary.BigEndian.Uint64(mark[2:]))
	}
}

// cleanUp raises an instance's start, even if its table is quiet, and deletes what no instance needs.
func (s *Simulator) cleanUp(name string, mark uint64) {
	purge := func(table, column string, below uint64) {
		t := s.table(table)
		t.rows = slices.DeleteFunc(slices.Clone(t.rows), func(r row) bool {
			return compare(r[column], lsnBytes(below)) < 0
		})
		s.store(t)
	}
	s.instances = slices.Clone(s.instances)
	needed := mark
	for n, i := range s.instances {
		if i.name == name {
			s.instances[n].start = max(i.start, mark)
			purge(i.table(), "__$start_lsn", mark)
		}
		needed = min(needed, s.instances[n].start)
	}
	purge(mapping, "start_lsn", needed)
}
