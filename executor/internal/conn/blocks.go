package conn

import "cmp"

// BlockRows returns the size of the blocks that a warehouse without indexes reads or skips whole. It is that of
// DuckDB's row groups, and also serves for Snowflake, whose partitions have no fixed size.
func (c *Conn) BlockRows() int64 { return int64(cmp.Or(c.hooks.BlockRows, 122_880)) }
