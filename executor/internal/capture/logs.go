package capture

import (
	"maps"

	"github.com/chronoform/chronoform/executor/internal/conn"
	"github.com/chronoform/chronoform/hclspec"
	"github.com/chronoform/chronoform/planner"
	"github.com/chronoform/chronoform/planner/dialect"
	"github.com/chronoform/chronoform/state"
)

// plannedLogs returns the records of a source's logs with their planned shapes, and the DDL that gives them those.
func plannedLogs(run *conn.Run, plan planner.Capture) (
	logs map[hclspec.Address]state.Log, definitions map[hclspec.Address]dialect.Definitions,
) {
	definitions = map[hclspec.Address]dialect.Definitions{}
	run.WithState(func(st *state.State) {
		logs = maps.Clone(st.Logs)
		for address, log := range logs {
			log.Unfolded = log.Unfolded.After(st.Tables[address].Consumed[address]).Bounded()
			logs[address] = log
		}
	})
	for _, change := range plan.Logs {
		log, exists := logs[change.Address]
		var before *state.Shape
		if exists {
			before = &log.Shape
		}
		definitions[change.Address] = run.SQL.DefineLog(change.Address, before, change.Shape)
		logs[change.Address] = redefined(log, plan.Address, change, run.ID)
	}
	maps.DeleteFunc(logs, func(_ hclspec.Address, log state.Log) bool { return log.Source != plan.Address.Name })
	return logs, definitions
}

// redefined returns a log's record as a change leaves it, before any entry is added.
func redefined(log state.Log, source hclspec.Address, change planner.LogChange, run state.RunID) state.Log {
	purged := map[string]state.RunID{}
	maps.Copy(purged, log.Purged)
	for _, name := range log.Names() {
		if _, kept := change.Shape.Column(name); !kept {
			purged[name] = run
		}
	}
	log.Purged = purged
	log.Source = source.Name
	log.Table = change.Table
	log.Key = change.Key
	log.Shape = change.Shape
	log.Import = change.Import
	log.Discovered = change.Discovered
	log.Fixtures = change.Fixtures
	log.Released = false
	return log
}
