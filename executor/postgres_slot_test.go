package executor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoform/chronoform/internal/harness/pgtest"
	"github.com/chronoform/chronoform/planner"
)

// copied returns a copy of the project and its warehouse, on the same database.
func (s *shop) copied(t *testing.T) *shop {
	c := &shop{&project{t: t, dir: t.TempDir()}, s.db}
	s.must(os.CopyFS(c.dir, os.DirFS(s.dir)))
	return c
}

func TestPostgresLostSlotNeedsResync(t *testing.T) {
	for name, c := range map[string]struct{ scripts, reason string }{
		"dropped":              {"SELECT pg_drop_replication_slot('$slot')", "is gone"},
		"recreated":            {"SELECT pg_drop_replication_slot('$slot')|SELECT pg_create_logical_replication_slot('$slot', 'pgoutput')", "is ahead of the warehouse"},
		"read by another":      {"SELECT pg_replication_slot_advance('$slot', pg_current_wal_lsn())", "is ahead of the warehouse"},
		"publication replaced": {"DROP PUBLICATION chronoform_shop|CREATE PUBLICATION chronoform_shop FOR TABLE t", "the publication was dropped or replaced"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, oneTable+"INSERT INTO t VALUES (3, 'c')", staged("t"))
			s.apply()
			s.db.Exec("UPDATE t SET v = 'seen' WHERE id = 1")
			s.apply()
			s.db.Exec("UPDATE t SET v = 'unseen' WHERE id = 1", "UPDATE t SET v = 'final' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (4, 'd')")
			s.db.Exec(strings.Split(strings.ReplaceAll(c.scripts, "$slot", s.slots("slot_name")[0]), "|")...)
			s.refused("Changes may be missing", c.reason, "-resync source.shop")
			s.fails()

			s.resync("source.shop")
			s.db.Exec("DELETE FROM t WHERE id = 4")
			s.apply()
			s.expectVersions("staging.t", "1,a,1-2", "1,seen,2-3", "1,final,3-", "2,b,1-3", "3,c,1-", "4,d,3-4")
			s.expect("SELECT id, _op FROM changes.t WHERE _origin = 'resync'", "1,U", "2,D", "4,I")
			s.expect(`SELECT differences, blind_from >= (SELECT active_from FROM staging.t WHERE v = 'seen'), blind_to = (SELECT active_from FROM staging.t WHERE v = 'final')
FROM _chronoform.blind_intervals`, "3,true,true")
		})
	}
}

func TestPostgresSlotLostToTheWALLimit(t *testing.T) {
	t.Parallel()
	s := newShopOn(t, pgtest.Start(t, "max_slot_wal_keep_size=1MB"), oneTable, staged("t"))
	s.apply()
	for range 3 {
		s.db.AsSuperuser("UPDATE t SET v = v || '.'", "SELECT pg_switch_wal()")
	}
	s.db.AsSuperuser("CHECKPOINT")
	s.refused("Changes may be missing", "max_slot_wal_keep_size")
	s.resync("source.shop")
	s.expectMirror("t")
	if got := s.slots("wal_status"); !slices.Equal(got, []string{"reserved"}) {
		t.Errorf("the slots are %v", got)
	}
}

func TestPostgresOtherWarehousesLeaveTheSlotAlone(t *testing.T) {
	for name, chosen := range map[string]bool{"default name": false, "chosen name": true} {
		t.Run(name, func(t *testing.T) {
			production := newShop(t, oneTable, staged("t"))
			if chosen {
				production.connect(production.db.URL(), `slot = "`+production.db.Name+`"`)
			}
			fresh := production.copied(t)
			production.apply()
			production.db.Exec("UPDATE t SET v = 'one' WHERE id = 1", "UPDATE t SET v = 'two' WHERE id = 1")
			slot := production.slots("slot_name, confirmed_flush_lsn")[0]

			clone, leaver := production.copied(t), production.copied(t)
			clone.refused("Slot belongs to another warehouse")
			clone.fails()
			if chosen {
				fresh.refused("Slot is not this warehouse's")
				fresh.fails()
				contains(t, messages(clone.try(t.Context(), planner.Request{Resync: addresses("source.shop")}).diags), "Slot is not this warehouse's")
				fresh.connect(production.db.URL())
				clone.connect(production.db.URL())
			}
			fresh.apply()
			clone.resync("source.shop")
			clone.expectMirror("t")
			leaver.define("removed {\n from = staging.t\n destroy = true\n}")
			leaver.apply()

			if slots := production.slots("slot_name, confirmed_flush_lsn"); !slices.Contains(slots, slot) || len(slots) != 3 {
				t.Fatalf("production had %s, and the slots are %v", slot, slots)
			}
			production.apply()
			production.expectVersions("staging.t", "1,a,1-2", "1,one,2-3", "1,two,3-", "2,b,1-")
		})
	}
}

func TestPostgresMovedWarehouseAdoptsItsSlot(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	s.apply()
	s.db.Exec("UPDATE t SET v = 'one' WHERE id = 1", "UPDATE t SET v = 'two' WHERE id = 1")
	moved := s.copied(t)
	moved.refused("-adopt source.shop")
	moved.applyWith(planner.Request{Adopt: addresses("source.shop")})
	moved.apply()
	moved.expectVersions("staging.t", "1,a,1-2", "1,one,2-3", "1,two,3-", "2,b,1-")
	moved.expectBlind()
	s.refused("is ahead of the warehouse")
}

func TestPostgresRestoredBackupNeedsResync(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	s.apply()
	backup := s.copied(t)
	s.db.Exec("DELETE FROM t WHERE id = 1")
	s.apply()
	s.must(os.Rename(filepath.Join(backup.dir, "warehouse.duckdb"), filepath.Join(s.dir, "warehouse.duckdb")))
	s.refused("older backup")
	ahead := s.slots("slot_name, confirmed_flush_lsn")[0]
	warning := messages(s.resync("source.shop").diags)
	if slots := s.slots("slot_name, confirmed_flush_lsn"); !slices.Contains(slots, ahead) {
		t.Errorf("%s may have been the original's, and the slots are %v", ahead, slots)
	}
	s.mend(warning)
	s.db.Exec("DELETE FROM t")
	s.apply()
	s.expectMirror("t")
}

func TestPostgresSourcesOfOnePublicationHaveTheirOwnSlots(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	s.apply()
	s.db.Exec("UPDATE t SET v = 'one' WHERE id = 1", "UPDATE t SET v = 'two' WHERE id = 1")
	s.define(staged("t"), fmt.Sprintf("source \"postgres\" \"other\" {\n url = %q\n publication = \"chronoform_shop\"\n}", s.db.URL()),
		"staging \"u\" {\n source = source.other\n table = \"t\"\n}")
	s.apply("staging.u")
	s.apply()
	s.expectVersions("staging.t", "1,a,1-2", "1,one,2-3", "1,two,3-", "2,b,1-")
}

func TestPostgresSlotThatCannotBeDecoded(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	s.apply()
	s.db.Exec("UPDATE t SET v = 'x'", "ALTER PUBLICATION chronoform_shop RENAME TO cdc")
	s.connect(s.db.URL(), `publication = "cdc"`)
	if s.db.Exec("SELECT current_setting('server_version_num')::int >= 180000")[0] == "t" { // It skips those changes.
		s.apply()
		s.expectBlind("staging.t,2,the publication was altered")
	} else {
		s.mend(s.refused("cannot get past", "-resync source.shop"))
		s.resync("source.shop")
	}
	s.expectMirror("t")
}

func TestPostgresLostSlotIsRecordedWhenSnapshotsTakeOver(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	s.apply()
	slot := s.slots("slot_name")[0]
	s.db.Exec("UPDATE t SET v = 'x'", "SELECT pg_drop_replication_slot('"+slot+"')")
	s.define(staged("t", bySnapshots))
	s.apply()
	s.expectBlind("staging.t,2,the slot " + slot + " is gone")
}

func TestPostgresSlotGoesWithTheLastTable(t *testing.T) {
	s := newShop(t, oneTable, staged("t"))
	s.apply()
	const removed = "removed {\n from = staging.t\n destroy = false\n}"
	s.write("source.hcl", "")
	s.define(removed)
	_, diags := s.plan()
	contains(t, messages(diags), "Source still keeps changes", "the replication slot chronoform_shop_")

	s.connect(s.db.URL())
	s.apply()
	if slots := s.slots("slot_name"); slots != nil {
		t.Errorf("%v is left", slots)
	}
	s.expect("SELECT count(*) FROM changes.t", "2")
}
