package engine

import (
	"context"
	"database/sql"
	"errors"
)

// maxPrepared is how many statements a StatementCache keeps.
const maxPrepared = 8

// StatementCache keeps statements prepared, for a caller that runs the same long ones again and
// again: the engine takes about 1 ms to parse each KiB. It is not safe for concurrent use.
// The zero value is empty, and ready for use with one engine.
type StatementCache struct {
	prepared map[string]*sql.Stmt
}

// Each is like Engine.Each.
func (c *StatementCache) Each(
	ctx context.Context, e *Engine, query string, dest []any, visit func() error, args ...any,
) error {
	statement, err := c.prepare(ctx, e, query)
	if err != nil {
		return explain(ctx, err)
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return explain(ctx, err)
	}
	return eachRow(ctx, rows, dest, visit)
}

func (c *StatementCache) prepare(ctx context.Context, e *Engine, query string) (*sql.Stmt, error) {
	if statement, kept := c.prepared[query]; kept {
		return statement, nil
	}
	if c.prepared == nil || len(c.prepared) == maxPrepared {
		if err := c.Clear(); err != nil {
			return nil, err
		}
	}
	statement, err := e.db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	c.prepared[query] = statement
	return statement, nil
}

// Clear closes the statements.
func (c *StatementCache) Clear() (err error) {
	for _, statement := range c.prepared {
		err = errors.Join(err, statement.Close())
	}
	c.prepared = map[string]*sql.Stmt{}
	return err
}
