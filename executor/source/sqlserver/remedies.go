package sqlserver

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chronoform/chronoform/executor/source/internal/catalog"
)

// This file writes the SQL that messages offer.

// selectOnCDC is the right to read all change tables.
const selectOnCDC = "SELECT ON SCHEMA::cdc"

// grant returns a block of SQL that gives this user a right.
func (o *observation) grant(right string) string {
	return catalog.SQLBlock("GRANT " + right + " TO " + o.server.user)
}

// enableDatabase returns a statement that turns CDC on. Google and Amazon have procedures of their own for that,
// which only an administrator can see, so the statement looks for them itself.
func (o *observation) enableDatabase() string {
	statement := "EXEC sys.sp_cdc_enable_db"
	if o.server.isAzure() {
		return statement
	}
	for _, procedure := range []string{"msdb.dbo.gcloudsql_cdc_enable_db", "msdb.dbo.rds_cdc_enable_db"} {
		statement = fmt.Sprintf("IF OBJECT_ID(%s) IS NOT NULL EXEC %s %s ELSE %s",
			literal(procedure), procedure, literal(o.Database), statement)
	}
	return statement
}

// enableTable returns a statement that gives the table a capture instance, with the options of its present one.
func (t *table) enableTable() string {
	// Net changes would cost an index that nothing reads.
	options := []string{"@role_name = NULL", "@supports_net_changes = 0"}
	if t.current != nil {
		options = t.currentOptions()
	}
	if t.instances != nil {
		options = append(options, "@capture_instance = "+literal(t.freeInstanceName()))
	}
	return t.callProcedure("sp_cdc_enable_table", options...)
}

// callProcedure returns a call of a system procedure for the table.
func (t *table) callProcedure(name string, options ...string) string {
	return fmt.Sprintf("EXEC sys.%s @source_schema = %s, @source_name = %s, %s",
		name, literal(t.Listing.Schema), literal(t.Listing.Name), strings.Join(options, ", "))
}

func (t *table) freeInstanceName() string {
	for n := 2; ; n++ {
		name := fmt.Sprintf("%.90s_%d", t.Listing.Schema+"_"+t.Listing.Name, n)
		if !slices.ContainsFunc(t.instances, func(i *instance) bool { return i.name == name }) {
			return name
		}
	}
}

// currentOptions returns the options of the current instance, with the wanted columns that it lacks.
func (t *table) currentOptions() []string {
	i := t.current
	role := "NULL"
	if i.role.Valid {
		role = literal(i.role.String)
	}
	netChanges := "0"
	if i.netChanges {
		netChanges = "1"
	}
	options := []string{"@role_name = " + role, "@supports_net_changes = " + netChanges}
	if i.index.Valid {
		options = append(options, "@index_name = "+literal(i.index.String))
	}
	if i.filegroup.Valid {
		options = append(options, "@filegroup_name = "+literal(i.filegroup.String))
	}
	if !i.allowsSwitch {
		options = append(options, "@allow_partition_switch = 0")
	}
	var wanted []string
	for _, a := range t.now.attributes {
		if i.columns[a.id] != "" || slices.Contains(t.uncaptured, a.name) {
			wanted = append(wanted, a.name)
		}
	}
	if len(wanted) < len(t.now.attributes) {
		options = append(options, "@captured_column_list = "+literal(identList(wanted)))
	}
	return options
}

// addInstance returns the statements that add a capture instance. They first drop the older of two, since there can
// be no third.
func (t *table) addInstance() []string {
	if len(t.instances) < 2 {
		return []string{t.enableTable()}
	}
	dropOlder := t.callProcedure("sp_cdc_disable_table", "@capture_instance = "+literal(t.instances[0].name))
	return []string{dropOlder, t.enableTable()}
}

// createKeyIndex returns a statement that makes the key unique.
func (t *table) createKeyIndex() string {
	return fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s)",
		ident(t.Listing.Name+"_key"), t.now.sql, identList(t.KeyAtSource()))
}

// howToStartJob returns a whole remedy. Azure SQL Database has a scheduler in place of the agent.
func (o *observation) howToStartJob() string {
	const lead = "If CDC was enabled just now, try again in a few minutes. Else look into sys.dm_cdc_errors, "
	if o.server.edition == azureDatabase {
		return lead + "and have the database's owner run:" + catalog.SQLBlock("EXEC sys.sp_cdc_scan")
	}
	return lead + "check that SQL Server Agent runs, and have the database's owner run:" +
		catalog.SQLBlock("EXEC sys.sp_cdc_start_job")
}

// keepChangesFor returns a block of SQL that sets the retention.
func keepChangesFor(d time.Duration) string {
	const mostMinutes = 52494800 // This is a hundred years.
	minutes := min(d.Minutes(), mostMinutes)
	statement := fmt.Sprintf("EXEC sys.sp_cdc_change_job @job_type = N'cleanup', @retention = %.0f", minutes)
	return catalog.SQLBlock(statement)
}

// rebuild returns a block of SQL that writes each row's defaults into it. It serves a heap and a clustered index alike.
func (t *table) rebuild() string { return catalog.SQLBlock("ALTER TABLE " + t.now.sql + " REBUILD") }
