package warehouse

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"healthctl/internal/calendar"
)

// rowGroup is what a Parquet footer says of one row group.
type rowGroup struct {
	rows      int64
	owners    Range[string]
	time      Span
	commits   Range[Commit]
	offsets   *Range[int64]
	deletions bool
}

// readFooter returns a file's columns and row groups. Taking the catalog's
// facts from the footer keeps them true whichever program wrote the file.
func readFooter(t *Table, path string) (columns string, groups []rowGroup, err error) {
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return "", nil, fmt.Errorf("read %s: %w", path, err)
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	footer := reader.MetaData()
	columns = layoutOf(footer.Schema)
	for i := range footer.NumRowGroups() {
		s := statistics{footer: footer, group: footer.RowGroup(i)}
		groups = append(groups, s.describe(t))
		if s.err != nil {
			return "", nil, fmt.Errorf("read %s: %w", path, s.err)
		}
	}
	return columns, groups, nil
}

// layoutOf returns a file's column names, one to a line, and a last line that differs where their types do.
func layoutOf(s *schema.Schema) string {
	var names strings.Builder
	for i := range s.Root().NumFields() {
		names.WriteString(s.Root().Field(i).Name() + "\n")
	}
	types := crc32.NewIEEE()
	for _, column := range s.Columns() {
		fmt.Fprint(types, column.PhysicalType(), column.LogicalType())
	}
	return fmt.Sprintf("%s#%x", names.String(), types.Sum32())
}

// statistics reads the ranges of a row group's columns, and keeps the first error.
type statistics struct {
	footer *metadata.FileMetaData
	group  *metadata.RowGroupMetaData
	err    error
}

func (s *statistics) describe(t *Table) rowGroup {
	g := rowGroup{rows: s.group.NumRows()}
	if owners, ok := s.of(t.ShardKey).(*metadata.ByteArrayStatistics); ok {
		g.owners = Range[string]{string(owners.Min()), string(owners.Max())}
	}
	switch times := s.of(t.Time).(type) {
	case *metadata.Int32Statistics:
		g.time = Span{calendar.Day(times.Min()).Start(), calendar.Day(times.Max()).Start()}
	case *metadata.Int64Statistics:
		g.time = Span{calendar.Micros(times.Min()), calendar.Micros(times.Max())}
	}
	if commits, ok := s.of(CommitColumn).(*metadata.Int64Statistics); ok {
		g.commits = Range[Commit]{Commit(commits.Min()), Commit(commits.Max())}
	}
	if deleted, ok := s.of(DeletedColumn).(*metadata.BooleanStatistics); ok {
		g.deletions = deleted.Max()
	}
	for _, name := range t.Offsets {
		var minutes Range[int64]
		if offsets, ok := s.of(name).(*metadata.Int64Statistics); ok {
			minutes = Range[int64]{offsets.Min(), offsets.Max()}
		}
		g.offsets = include(g.offsets, minutes)
	}
	return g
}

// of returns the statistics of a column that is never NULL, or nil if the file leaves it out.
func (s *statistics) of(name string) metadata.TypedStatistics {
	index := s.footer.Schema.ColumnIndexByName(name)
	if index < 0 || s.err != nil {
		return nil
	}
	chunk, err := s.group.ColumnChunk(index)
	if err != nil {
		s.err = err
		return nil
	}
	stats, err := chunk.Statistics()
	if err != nil || stats == nil || !stats.HasMinMax() {
		s.err = errors.Join(fmt.Errorf("column %s has no statistics", name), err)
		return nil
	}
	return stats
}

// describe returns the catalog's entry for a written file, and what it shows of its table.
func (w *Warehouse) describe(t *Table, name string) (File, Metadata, error) {
	f := File{Name: name, Table: t.Name}
	var traits Metadata
	columns, groups, err := readFooter(t, w.path(f))
	if err != nil || len(groups) == 0 {
		return f, traits, err
	}
	f.Columns = columns
	f.ShardKeys, f.Time, f.Commits = groups[0].owners, groups[0].time, groups[0].commits
	for _, g := range groups {
		f.Rows += g.rows
		f.ShardKeys, f.Time, f.Commits = f.ShardKeys.Hull(g.owners), f.Time.Hull(g.time), f.Commits.Hull(g.commits)
		f.Deletions = f.Deletions || g.deletions
		traits = traits.widen(Metadata{Offsets: g.offsets})
	}
	info, err := os.Stat(w.path(f))
	if err != nil {
		return f, traits, err
	}
	f.Bytes, f.Written = info.Size(), info.ModTime().UnixNano()
	f.Sum, err = Checksum(w.path(f))
	return f, traits, err
}
