package capture

import (
	"context"
	"errors"

	"github.com/chronoform/chronoform/executor/source"
	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/duckdb"
	"github.com/chronoform/chronoform/hclspec"
)

// Pool keeps what sources need from one plan of a configuration to the next. With it they seldom need the warehouse.
type Pool struct {
	// engine reads files. It is nil if no source has any.
	engine  warehouse.Warehouse
	idle    map[hclspec.Address]source.Reusable
	lookups lookups
}

// NewPool returns an empty one.
func NewPool(ctx context.Context, config *hclspec.Config) (*Pool, error) {
	p := &Pool{idle: map[hclspec.Address]source.Reusable{}, lookups: lookups{}}
	for _, block := range config.Sources {
		if block.IsDatabase() && block.Fixtures == "" {
			continue
		}
		limits := duckdb.Options{MemoryLimit: config.Warehouse.MemoryLimit, Threads: config.Warehouse.Threads}
		engine, err := duckdb.Open(ctx, limits, warehouse.Read)
		if err != nil {
			return nil, err
		}
		p.engine = engine
		break
	}
	return p, nil
}

func (p *Pool) take(config *hclspec.Config, block *hclspec.Source) source.Source {
	kept, ok := p.idle[block.Address()]
	if !ok {
		return newSource(config, block, p.engine)
	}
	delete(p.idle, block.Address())
	return kept
}

func (p *Pool) put(address hclspec.Address, used source.Reusable) error {
	p.idle[address] = used
	return used.Reset()
}

// Drop ends a source's connections, so that its next plan makes new ones.
func (p *Pool) Drop(address hclspec.Address) error {
	kept, ok := p.idle[address]
	if !ok {
		return nil
	}
	delete(p.idle, address)
	return kept.Close()
}

// Close ends all that it keeps. The Sources that use it must be closed.
func (p *Pool) Close() (err error) {
	for address := range p.idle {
		err = errors.Join(err, p.Drop(address))
	}
	if p.engine != nil {
		err = errors.Join(err, p.engine.Close())
	}
	return err
}
