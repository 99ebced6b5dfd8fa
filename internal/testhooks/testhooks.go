// Package testhooks lets tests change how executor.Open reaches a warehouse. The hooks travel in the context, so
// that they are no part of the executor's exported interface.
//
// Of the project it may import only executor/warehouse.
package testhooks

import (
	"context"
	"time"

	"github.com/snowflakedb/gosnowflake"

	"github.com/chronoform/chronoform/executor/warehouse"
)

// Hooks are what a test may change. The zero value changes nothing.
type Hooks struct {
	// Wrap, if not nil, returns a stand-in that the executor uses in place of the opened warehouse.
	Wrap func(warehouse.Warehouse) warehouse.Warehouse
	// Lease, if not zero, is how long the warehouse's lock outlives a holder that has stopped renewing it.
	Lease time.Duration
	// BlockRows, if not zero, stands in for the size of the warehouse's blocks, so that small tables are reclustered.
	BlockRows int
	// AdjustSnowflake, if not nil, edits the driver's settings last, so that it can name a loopback server.
	AdjustSnowflake func(*gosnowflake.Config)
}

type contextKey struct{}

// With returns a context for executor.Open. The hooks hold until that project is closed.
func With(ctx context.Context, hooks Hooks) context.Context {
	return context.WithValue(ctx, contextKey{}, hooks)
}

// From returns the context's hooks. Outside tests there are none.
func From(ctx context.Context) Hooks {
	hooks, _ := ctx.Value(contextKey{}).(Hooks)
	return hooks
}
