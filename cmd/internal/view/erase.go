package view

import (
	"fmt"
	"strings"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/hclspec/diag"
	"github.com/chronoform/chronoform/planner"
)

func addressTexts(addresses []hclspec.Address) (texts []string) {
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	return texts
}

// erased names what an erasure takes, as in `"email" of 2 keys`.
func erased(p executor.ErasurePreview) string {
	keys := diag.Count(p.Keys, "key")
	if p.Columns == nil {
		return keys
	}
	return escape(diag.Quoted(p.Columns)) + " of " + keys
}

// ErasurePreview tells what an erasure would remove.
func (v *View) ErasurePreview(p executor.ErasurePreview, warehouse string) error {
	s := v.out
	text := fmt.Sprintf("Chronoform will erase this from %s:\n\n%s %s loses %s\n",
		escape(warehouse), s.mark(planner.Destroy), s.bold.Render(p.Table.String()), erased(p))
	keys := p.FirstKeys
	if more := p.Keys - int64(len(keys)); more > 0 {
		keys = append(keys, "and "+diag.Number(more)+" more")
	}
	text += field(s.faint, "keys", keys...)
	text += field(s.bad, "destroys", fmt.Sprintf("%s%s in its log, and %s",
		valuesIn(p), diag.Count(p.Entries, "change"), diag.Count(p.Versions, "version")))
	text += field(s.faint, "recomputes", addressTexts(p.Downstream)...)
	if err := v.write(text); err != nil {
		return err
	}

	warnings := p.Warnings
	if p.Unmatched > 0 {
		warnings = append(warnings, fmt.Sprintf("No key has had %s of the given values. Text must match exactly, "+
			"in its case and its spaces too.", diag.Number(p.Unmatched)))
	}
	if p.Open > 0 {
		warnings = append(warnings, fmt.Sprintf("Still open: %s. The source has such a row as far as is known, so its "+
			"next change, dump or reload brings it back. Remove it there too.", diag.Count(p.Open, "key")))
	}
	if p.Behind != nil {
		warnings = append(warnings, fmt.Sprintf("These tables are behind, and take in what else is logged too: %s.",
			strings.Join(addressTexts(p.Behind), ", ")))
	}
	v.Warnings(warnings)
	return nil
}

func valuesIn(p executor.ErasurePreview) string {
	if p.Columns == nil {
		return ""
	}
	return "their values in "
}

// Erased sums an erasure up.
func (v *View) Erased(e executor.Erasure, warehouse hclspec.WarehouseType) error {
	v.out.printf("\n%s %s of %s; downstream, %s (%s).\n", v.out.good.Render("Erased"), erased(e.ErasurePreview),
		e.Table, countSteps(e.Result.Steps), Duration(e.Result.Duration))
	return v.Remains(warehouse)
}

// remains tells where erased values still are, by the kind of warehouse.
var remains = map[hclspec.WarehouseType]string{
	hclspec.DuckDB: `The warehouse's file was rewritten without them. The values remain:
  - in the disk's blocks of the old file, until the file system reuses those
`,
	hclspec.PostgresWarehouse: `The tables were rewritten with VACUUM FULL, and analyzed. The values remain:
  - in the WAL, until a checkpoint recycles it and no slot or wal_keep_size holds it
  - in WAL archives, base backups and delayed standbys, for as long as you keep those
  - in dead rows of pg_statistic, until their space is reused or VACUUM FULL pg_statistic
  - in rows that an older open transaction could still see, until the next VACUUM FULL
  - in the disk's blocks of the old files, until the file system reuses those
`,
	hclspec.Snowflake: `Snowflake cannot be told to drop deleted rows. The values remain:
  - in Time Travel, for each table's DATA_RETENTION_TIME_IN_DAYS: by default 1, at most 90
  - then in Fail-safe for 7 days, which only Snowflake can read; transient tables have none
  - in cached query results, for 24 hours after their last use and 31 days at most
  - in clones and replicas, until those are dropped or refreshed
`,
}

// Remains tells what an erasure cannot reach.
func (v *View) Remains(warehouse hclspec.WarehouseType) error {
	return v.write("\n" + remains[warehouse] +
		"  - in the source, in old files and exports, and in backups and copies of the warehouse\n" +
		"Old files do not bring them back. After restoring an older backup, erase them again.\n")
}
