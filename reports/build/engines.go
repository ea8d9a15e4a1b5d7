package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"healthctl/internal/engine"
	"healthctl/internal/engine/spark"
	"healthctl/warehouse"
)

// capacity is how much work an engine takes on.
type capacity struct {
	// One query usually takes rows narrow rows, and has the memory for fittingRows.
	rows, fittingRows int64
	// queries is how many run at once.
	queries int
}

// stageEngine runs the stages' queries for one transaction. Planning and
// publishing stay in this process whichever it is.
type stageEngine interface {
	capacity() capacity
	// insert adds the result of a query to t.
	insert(ctx context.Context, t *warehouse.Table, query string) error
	// hold keeps the result of a query while use reads it as a table.
	hold(ctx context.Context, query string, use func(table string) error) error
	// copiesSteps reports whether it plans and computes a named step again wherever a query reads it.
	copiesSteps() bool
}

// withEngine gives work the engine that the job is set to use.
func (r *run) withEngine(ctx context.Context, work func(stageEngine) error) error {
	local, err := r.Warehouse.Engine()
	if err != nil {
		return err
	}
	if err := local.Define(ctx, r.pipeline.macros(duckDBMacros)); err != nil {
		return err
	}
	if r.Engine == "" {
		return work(inProcess{local, r.Warehouse, r.tx.Tx})
	}
	session, err := spark.Open(ctx, r.Engine, r.pipeline.macros(sparkMacros))
	if err != nil {
		return err
	}
	err = work(onSpark{session, r.tx.Tx})
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("nothing was committed, and the next run will do the work: %w", err)
	}
	return errors.Join(err, session.Close())
}

// inProcess is DuckDB, with one single-threaded query on each core.
type inProcess struct {
	engine    *engine.Engine
	warehouse *warehouse.Warehouse
	tx        *warehouse.Tx
}

func (e inProcess) capacity() capacity {
	w := e.warehouse
	return capacity{rows: w.ShardRows(), fittingRows: w.FittingRows(), queries: w.Workers()}
}

func (e inProcess) insert(ctx context.Context, t *warehouse.Table, query string) error {
	return e.tx.Insert(ctx, t, query)
}

func (inProcess) copiesSteps() bool { return false }

var heldTables atomic.Int64

func (e inProcess) hold(ctx context.Context, query string, use func(string) error) error {
	table := fmt.Sprint("held_", heldTables.Add(1))
	if err := e.engine.Exec(ctx, "CREATE TABLE "+table+" AS "+query); err != nil {
		return err
	}
	return errors.Join(use(table), e.engine.Exec(context.WithoutCancel(ctx), "DROP TABLE "+table))
}

// onSpark is a Spark session, which writes to the transaction's scratch folder.
type onSpark struct {
	session *spark.Session
	tx      *warehouse.Tx
}

// Spark spreads each query over the cluster itself. But a step that numbers a shard's users runs as one task,
// so shards still have a limit, and several run at once to keep the cluster busy.
func (onSpark) capacity() capacity {
	const rows = 50_000_000
	return capacity{rows: rows, fittingRows: rows, queries: 4}
}

func (onSpark) copiesSteps() bool { return true }

func (e onSpark) insert(ctx context.Context, t *warehouse.Table, query string) error {
	if t.ShardKey != "" {
		// Each file then has users of its own, and reads need not compare files.
		query += " ORDER BY " + t.ShardKey
	}
	return e.written(ctx, query, func(paths []string) error { return e.tx.Move(t, paths...) })
}

func (e onSpark) hold(ctx context.Context, query string, use func(string) error) error {
	return e.written(ctx, query, func(paths []string) error {
		return use("(SELECT * EXCEPT (file_index) FROM " + engine.ReadParquet(paths...) + ")")
	})
}

func (e onSpark) written(ctx context.Context, query string, use func(paths []string) error) error {
	dir, err := e.tx.Path("")
	if err != nil {
		return err
	}
	paths, err := e.session.WriteParquet(ctx, query, dir)
	if err != nil {
		return err
	}
	return errors.Join(use(paths), os.RemoveAll(dir))
}
