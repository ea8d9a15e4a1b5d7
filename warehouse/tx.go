package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/sqlite"
	"healthctl/warehouse/columnar"
)

// ErrConflict says that another commit changed what this one relies on.
var ErrConflict = errors.New("another process changed the same data")

// Tx gathers files and notes, and commits them all or none. Nobody else sees
// them before that. Its methods may be called from several goroutines.
type Tx struct {
	// Snapshot is the state at which the transaction began.
	*Snapshot

	mu      sync.Mutex
	added   []File // in order: a later file's rows beat an earlier one's
	retired []File
	learned map[string]Metadata
	// purged holds, by table, the days of a purge that consumers must learn of.
	purged map[string][]Days
	notes  []func(*sqlite.Tx) error
	// uncommitted counts the files that were begun and are not in the catalog.
	uncommitted int
}

// Begin starts a transaction that reads the given tables. It may write to any.
func (w *Warehouse) Begin(ctx context.Context, tables ...*Table) (*Tx, error) {
	s, err := w.Snapshot(ctx, tables...)
	if err != nil {
		return nil, err
	}
	return &Tx{Snapshot: s, learned: map[string]Metadata{}}, nil
}

// Close ends the transaction, and removes its files unless it committed.
func (tx *Tx) Close() error {
	if tx.uncommitted > 0 {
		own := func(lease string) bool { return lease == tx.Lease() }
		if err := tx.w.removeOrphans(context.Background(), own); err != nil {
			// The lease's file stays, so that a later clean-up tries again.
			return errors.Join(err, tx.lease.Abandon())
		}
	}
	return tx.Snapshot.Close()
}

// newFile returns the name and path for another file of t.
func (tx *Tx) newFile(t *Table) (name, path string, err error) {
	dir := filepath.Join(tx.w.dir, TablesDir, t.Name)
	err = os.Mkdir(dir, 0o700)
	if err == nil {
		err = os.Chmod(dir, tableDirMode)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", "", err
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.uncommitted++
	name = fmt.Sprintf("%s.%06d.parquet", tx.Lease(), tx.serial.Add(1))
	return name, filepath.Join(dir, name), nil
}

// add takes a finished file into the transaction.
func (tx *Tx) add(t *Table, name string) error {
	f, metadata, err := tx.w.describe(t, name)
	if err != nil {
		return err
	}
	if f.Rows == 0 {
		err = os.Remove(tx.w.path(f))
	} else {
		err = errors.Join(os.Chmod(tx.w.path(f), fileMode), SyncPath(tx.w.path(f)))
	}
	if err != nil {
		return err
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if f.Rows == 0 {
		tx.uncommitted--
		return nil
	}
	at, _ := slices.BinarySearchFunc(tx.added, name, compareName)
	tx.added = slices.Insert(tx.added, at, f)
	tx.learned[t.Name] = tx.learned[t.Name].widen(metadata)
	return nil
}

// compareName orders one lease's files as they were begun.
func compareName(f File, name string) int {
	if len(f.Name) != len(name) {
		return len(f.Name) - len(name)
	}
	return strings.Compare(f.Name, name)
}

// Writer returns a writer for t. It must be closed before the commit.
func (tx *Tx) Writer(t *Table) *Writer {
	files := columnar.Files{
		New:     func() (name, path string, err error) { return tx.newFile(t) },
		Add:     func(name string) error { return tx.add(t, name) },
		Newest:  func(newest *calendar.Micros) { tx.learn(t, Metadata{Newest: newest}) },
		Scratch: func() (string, error) { return tx.Path(".rows") },
	}
	options := columnar.Options{
		ChunkBytes:    int(tx.w.memory.WriterChunk()),
		ShardKeyBytes: int(tx.w.memory.WriterShardKeys()),
		Workers:       tx.w.Workers(),
		Clock:         tx.w.clock,
	}
	return columnar.NewWriter(t, files, options)
}

// clusteredGroupRows is small enough that most row groups of a clustered table hold one value.
const clusteredGroupRows = 10_240

// Insert adds the result of a query to t. It must have at most one row for a
// key, and t's column names and types; DeletedColumn is optional.
func (tx *Tx) Insert(ctx context.Context, t *Table, query string) error {
	e, err := tx.w.Engine()
	if err != nil {
		return err
	}
	name, path, err := tx.newFile(t)
	if err != nil {
		return err
	}
	groupRows := engine.RowGroupRows
	if t.ClusterBy != "" {
		groupRows = clusteredGroupRows
	}
	if _, err := e.WriteParquetInGroups(ctx, query, path, groupRows); err != nil {
		return err
	}
	return tx.add(t, name)
}

// Move adds Parquet files that another program wrote in the scratch folder to
// t. They must hold what the query of an Insert would.
func (tx *Tx) Move(t *Table, paths ...string) error {
	for _, from := range paths {
		name, to, err := tx.newFile(t)
		if err != nil {
			return err
		}
		if err := os.Rename(from, to); err != nil {
			return err
		}
		if err := tx.add(t, name); err != nil {
			return err
		}
	}
	return nil
}

// Replace swaps the rows of some days for the result of a query, in a table
// without a key. Nobody may compact the table meanwhile.
func (tx *Tx) Replace(ctx context.Context, t *Table, days []calendar.Day, query string) error {
	old := filter(tx.Files(t, Region{}), func(f File) bool {
		return slices.ContainsFunc(days, func(d calendar.Day) bool { return DaysOf(f.Time).Meets(Days{d, d}) })
	})
	tx.mu.Lock()
	tx.retired = append(tx.retired, old...)
	tx.mu.Unlock()
	columns := Names(t.Columns)
	date := engine.Name(t.Time)
	kept := fmt.Sprintf("SELECT %s FROM (%s) WHERE %s NOT IN (%s)",
		columns, tx.stored(t, old, Region{}), date, engine.List(days, engine.Date))
	return tx.Insert(ctx, t, fmt.Sprintf("%s UNION ALL SELECT %s FROM (%s) ORDER BY %s", kept, columns, query, date))
}

// Learn records attributes of an open table, or wider types for them.
func (tx *Tx) Learn(t *Table, attributes []Attribute) { tx.learn(t, Metadata{Attributes: attributes}) }

// RememberColumns records columns of t with the commit. From then on every read and every
// rewrite of the table has them, also in a process whose declaration lacks them.
func (tx *Tx) RememberColumns(t *Table, columns []Column) { tx.learn(t, Metadata{Columns: columns}) }

func (tx *Tx) learn(t *Table, metadata Metadata) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.learned[t.Name] = tx.learned[t.Name].widen(metadata)
}

func (tx *Tx) note(write func(*sqlite.Tx) error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.notes = append(tx.notes, write)
}

// SetState stores a named JSON value with the commit.
func (tx *Tx) SetState(name string, value any) {
	tx.note(func(c *sqlite.Tx) error { return writeState(c, name, value) })
}

// Refresh moves the transaction's snapshot of the tables to the present.
func (tx *Tx) Refresh(ctx context.Context, tables ...*Table) error { return tx.read(ctx, tables) }

// Preview returns the snapshot as it would be after a commit. It is not to be closed.
func (tx *Tx) Preview() *Snapshot {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	s := *tx.Snapshot
	s.files = maps.Clone(s.files)
	s.metadata = maps.Clone(s.metadata)
	added, _ := number(tx.added, s.Position.Commit)
	for table, files := range s.files {
		s.files[table] = slices.Concat(files, filter(added, func(f File) bool { return f.Table == table }))
		s.metadata[table] = s.metadata[table].widen(tx.learned[table])
	}
	return &s
}

// number gives each new file a commit number of its own, so that any two
// versions of a key are ordered, and returns the transaction's number.
// Rewritten files keep the numbers of their rows.
func number(files []File, last Commit) ([]File, Commit) {
	files = slices.Clone(files)
	next := last
	for i, f := range files {
		if f.Commits.Last == 0 {
			next++
			files[i].Commits = Range[Commit]{next, next}
		}
	}
	return files, max(next, last+1)
}

// Commit makes the transaction durable and visible.
func (tx *Tx) Commit(ctx context.Context) error {
	if damage := tx.damage.Load(); damage != nil {
		return *damage
	}
	dirs := map[string]bool{}
	for _, f := range tx.added {
		dirs[filepath.Dir(tx.w.path(f))] = true
		dirs[filepath.Join(tx.w.dir, TablesDir)] = true
	}
	for dir := range dirs {
		if err := SyncPath(dir); err != nil {
			return err
		}
	}
	if err := tx.w.catalog.Write(ctx, tx.record); err != nil {
		return fmt.Errorf("commit to %s: %w", tx.w.dir, err)
	}
	tx.uncommitted -= len(tx.added)
	return nil
}

func (tx *Tx) record(c *sqlite.Tx) error {
	var last Checkpoint
	if err := tx.w.readPosition(c, &last); err != nil {
		return err
	}
	added, commit := number(tx.added, last.Commit)
	for _, f := range tx.retired {
		var name string
		const retire = "UPDATE files SET retired = ? WHERE name = ? AND retired IS NULL RETURNING name"
		if err := c.Get(retire, sqlite.Args{commit, f.Name}, &name); err != nil {
			return err
		}
		if name == "" {
			return ErrConflict
		}
	}
	placeholders := "?" + strings.Repeat(", ?", strings.Count(fileColumns, ","))
	insert := "INSERT INTO files (" + fileColumns + ") VALUES (" + placeholders + ")"
	entry := func(i int) sqlite.Args { return append(added[i].fields(), added[i].seal()) }
	if err := c.ExecEach(insert, len(added), entry); err != nil {
		return err
	}
	for table, learned := range tx.learned {
		if err := widenMetadata(c, table, learned); err != nil {
			return err
		}
	}
	for table, days := range tx.purged {
		if err := recordPurge(c, table, commit, days); err != nil {
			return err
		}
	}
	for _, write := range tx.notes {
		if err := write(c); err != nil {
			return err
		}
	}
	return c.Exec("INSERT OR REPLACE INTO commits VALUES (?, ?)", commit, tx.w.stamp)
}
