package postgres_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness"
	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
)

// copied returns a copy of the project and its warehouse, on the same database.
func copied(s *harness.PostgresSource, t *testing.T) *harness.PostgresSource {
	c := &harness.PostgresSource{Project: harness.NewEmptyProject(t, harness.DuckDB), DB: s.DB}
	s.Must(os.CopyFS(c.Dir, os.DirFS(s.Dir)))
	return c
}

func TestPostgresLostSlotNeedsResync(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ scripts, reason string }{
		"dropped": {
			scripts: "SELECT pg_drop_replication_slot('$slot')",
			reason:  "is gone",
		},
		"recreated": {
			scripts: "SELECT pg_drop_replication_slot('$slot')|SELECT pg_create_logical_replication_slot('$slot', " +
				"'pgoutput')",
			reason: "is ahead of the warehouse",
		},
		"read by another": {
			scripts: "SELECT pg_replication_slot_advance('$slot', pg_current_wal_lsn())",
			reason:  "is ahead of the warehouse",
		},
		"publication replaced": {
			scripts: "DROP PUBLICATION chronoform_shop|CREATE PUBLICATION chronoform_shop FOR TABLE t",
			reason:  "the publication was dropped or replaced",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewPostgresSource(t, harness.DuckDB, oneTable+"INSERT INTO t VALUES (3, 'c')",
				harness.Staged("t"))
			s.Apply()
			s.DB.Exec("UPDATE t SET v = 'seen' WHERE id = 1")
			s.Apply()
			s.DB.Exec(
				"UPDATE t SET v = 'unseen' WHERE id = 1",
				"UPDATE t SET v = 'final' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (4, 'd')")
			s.DB.Exec(strings.Split(strings.ReplaceAll(c.scripts, "$slot", s.Slots("slot_name")[0]), "|")...)
			s.Refused("Changes may be missing", c.reason, "-resync source.shop")
			s.Fails()

			s.Resync("source.shop")
			s.DB.Exec("DELETE FROM t WHERE id = 4")
			s.Apply()
			s.ExpectVersions("staging.t", "1,a,1-2", "1,seen,2-3", "1,final,3-", "2,b,1-3", "3,c,1-", "4,d,3-4")
			s.Expect("SELECT id, _op FROM changes.t WHERE _origin = 'resync'", "1,U", "2,D", "4,I")
			s.Expect(`SELECT differences,
  blind_from >= (SELECT active_from FROM staging.t WHERE v = 'seen'),
  blind_to = (SELECT active_from FROM staging.t WHERE v = 'final')
FROM _chronoform.blind_intervals`, "3,true,true")
		})
	}
}

func TestPostgresSlotLostToTheWALLimit(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSourceOn(t, harness.DuckDB, pgtest.Start(t, "max_slot_wal_keep_size=1MB"), oneTable,
		harness.Staged("t"))
	s.Apply()
	for range 3 {
		s.DB.AsSuperuser("UPDATE t SET v = v || '.'", "SELECT pg_switch_wal()")
	}
	s.DB.AsSuperuser("CHECKPOINT")
	s.Refused("Changes may be missing", "max_slot_wal_keep_size")
	s.Resync("source.shop")
	s.ExpectMirror("t")
	if got := s.Slots("wal_status"); !slices.Equal(got, []string{"reserved"}) {
		t.Errorf("the slots are %v", got)
	}
}

func TestPostgresOtherWarehousesLeaveTheSlotAlone(t *testing.T) {
	t.Parallel()
	for name, chosen := range map[string]bool{"default name": false, "chosen name": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			production := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
			if chosen {
				production.Connect(production.DB.URL(), `slot = "`+production.DB.Name+`"`)
			}
			fresh := copied(production, t)
			production.Apply()
			production.DB.Exec("UPDATE t SET v = 'one' WHERE id = 1", "UPDATE t SET v = 'two' WHERE id = 1")
			slot := production.Slots("slot_name, confirmed_flush_lsn")[0]

			clone := copied(production, t)
			leaver := copied(production, t)
			clone.Refused("Slot belongs to another warehouse")
			clone.Fails()
			if chosen {
				fresh.Refused("Slot is not this warehouse's")
				fresh.Fails()
				harness.Contains(t,
					harness.Messages(clone.Try(t.Context(),
						planner.Request{Resync: harness.Addresses("source.shop")}).Diags),
					"Slot is not this warehouse's")
				fresh.Connect(production.DB.URL())
				clone.Connect(production.DB.URL())
			}
			fresh.Apply()
			clone.Resync("source.shop")
			clone.ExpectMirror("t")
			leaver.Define(harness.Destroyed("staging.t"))
			leaver.Apply()

			if slots := production.Slots(
				"slot_name, confirmed_flush_lsn"); !slices.Contains(slots, slot) || len(slots) != 3 {
				t.Fatalf("production had %s, and the slots are %v", slot, slots)
			}
			production.Apply()
			production.ExpectVersions("staging.t", "1,a,1-2", "1,one,2-3", "1,two,3-", "2,b,1-")
		})
	}
}

func TestPostgresMovedWarehouseAdoptsItsSlot(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'one' WHERE id = 1", "UPDATE t SET v = 'two' WHERE id = 1")
	moved := copied(s, t)
	moved.Refused("-adopt source.shop")
	moved.ApplyWith(planner.Request{Adopt: harness.Addresses("source.shop")})
	moved.Apply()
	moved.ExpectVersions("staging.t", "1,a,1-2", "1,one,2-3", "1,two,3-", "2,b,1-")
	moved.ExpectBlind()
	s.Refused("is ahead of the warehouse")
}

func TestPostgresRestoredBackupNeedsResync(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	backup := copied(s, t)
	s.DB.Exec("DELETE FROM t WHERE id = 1")
	s.Apply()
	s.Must(os.Rename(filepath.Join(backup.Dir, "warehouse.duckdb"), filepath.Join(s.Dir, "warehouse.duckdb")))
	s.Refused("older backup")
	ahead := s.Slots("slot_name, confirmed_flush_lsn")[0]
	warning := harness.Messages(s.Resync("source.shop").Diags)
	if slots := s.Slots("slot_name, confirmed_flush_lsn"); !slices.Contains(slots, ahead) {
		t.Errorf("%s may have been the original's, and the slots are %v", ahead, slots)
	}
	s.RunRemedy(warning)
	s.DB.Exec("DELETE FROM t")
	s.Apply()
	s.ExpectMirror("t")
}

func TestPostgresSourcesOfOnePublicationHaveTheirOwnSlots(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'one' WHERE id = 1", "UPDATE t SET v = 'two' WHERE id = 1")
	s.Define(
		harness.Staged("t"),
		fmt.Sprintf("source \"postgres\" \"other\" {\n url = %q\n publication = \"chronoform_shop\"\n}", s.DB.URL()),
		"staging \"u\" {\n source = source.other\n table = \"t\"\n}")
	s.Apply("staging.u")
	s.Apply()
	s.ExpectVersions("staging.t", "1,a,1-2", "1,one,2-3", "1,two,3-", "2,b,1-")
}

func TestPostgresSlotThatCannotBeDecoded(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	s.DB.Exec("UPDATE t SET v = 'x'", "ALTER PUBLICATION chronoform_shop RENAME TO cdc")
	s.Connect(s.DB.URL(), `publication = "cdc"`)
	if s.DB.Exec("SELECT current_setting('server_version_num')::int >= 180000")[0] == "t" { // It skips those changes.
		s.Apply()
		s.ExpectBlind("staging.t,2,the publication was altered")
	} else {
		s.RunRemedy(s.Refused("cannot get past", "-resync source.shop"))
		s.Resync("source.shop")
	}
	s.ExpectMirror("t")
}

func TestPostgresLostSlotIsRecordedWhenSnapshotsTakeOver(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	slot := s.Slots("slot_name")[0]
	s.DB.Exec("UPDATE t SET v = 'x'", "SELECT pg_drop_replication_slot('"+slot+"')")
	s.Define(harness.Staged("t", harness.BySnapshots))
	s.Apply()
	s.ExpectBlind("staging.t,2,the slot " + slot + " is gone")
}

func TestPostgresSlotGoesWithTheLastTable(t *testing.T) {
	t.Parallel()
	s := harness.NewPostgresSource(t, harness.DuckDB, oneTable, harness.Staged("t"))
	s.Apply()
	removed := harness.Forgotten("staging.t")
	s.Write("source.hcl", "")
	s.Define(removed)
	_, diags := s.Plan()
	harness.Contains(t, harness.Messages(diags), "Source still keeps changes", "the replication slot chronoform_shop_")

	s.Connect(s.DB.URL())
	s.Apply()
	if slots := s.Slots("slot_name"); slots != nil {
		t.Errorf("%v is left", slots)
	}
	s.Expect("SELECT count(*) FROM changes.t", "2")
}
