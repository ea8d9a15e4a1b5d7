package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse/schema"
)

// Rows returns a query for the current rows of t in a region.
func (s *Snapshot) Rows(t *Table, r Region) string {
	latest := s.latest(t, s.Files(t, r), r)
	return fmt.Sprintf("SELECT %s FROM (%s) WHERE NOT %s", Names(s.Columns(t)), latest, DeletedColumn)
}

// Changes returns a query for the keys in a region that changed after a commit,
// each with its latest row, CommitColumn and DeletedColumn. In a table with partial
// updates, only the key is sure to be complete.
func (s *Snapshot) Changes(t *Table, r Region, since Commit) string {
	return fmt.Sprintf("SELECT * FROM (%s) WHERE %s > %d", s.latest(t, s.Changed(t, r, since), r), CommitColumn, since)
}

// Versions returns a query for every stored row in a region, replaced and deleted
// ones too. It merges no files, so it is the cheap way to show that a value is absent.
func (s *Snapshot) Versions(t *Table, r Region) string { return s.stored(t, s.Files(t, r), r) }

// latest returns a query for the winning row of each key in the files, deletions included.
func (s *Snapshot) latest(t *Table, files []File, r Region) string {
	l := layer(t, files)
	if len(l.patches) == 0 {
		return s.stored(t, l.alone, r)
	}
	base := s.stored(t, l.base, r)
	patches := s.stored(t, l.patches, r)
	all := Names(s.storedColumns(t))
	var contested string
	switch {
	case t.PartialUpdate || !l.ordered:
		contestedBase := fmt.Sprintf("SELECT %s FROM (%s) SEMI JOIN (%s) USING (%s)", all, base, patches, t.KeySQL())
		contested = s.winners(t, patches+" UNION ALL "+contestedBase)
	case len(layer(t, l.patches).patches) > 0:
		contested = s.winners(t, patches)
	default:
		contested = patches
	}
	untouched := fmt.Sprintf("SELECT %s FROM (%s) ANTI JOIN (%s) USING (%s)", all, base, patches, t.KeySQL())
	query := untouched + " UNION ALL " + contested
	if len(l.alone) > 0 {
		query += " UNION ALL " + s.stored(t, l.alone, r)
	}
	return query
}

// winners returns a query for the current version of each key, among some versions.
func (s *Snapshot) winners(t *Table, versions string) string {
	if !t.PartialUpdate {
		// A join on the winning commit leaves the columns that are not asked for unread.
		winning := fmt.Sprintf("SELECT %[2]s, max(%[3]s) AS %[3]s FROM (%[1]s) GROUP BY %[2]s",
			versions, t.KeySQL(), CommitColumn)
		return fmt.Sprintf("SELECT %s FROM (%s) SEMI JOIN (%s) USING (%s, %s)",
			Names(s.storedColumns(t)), versions, winning, t.KeySQL(), CommitColumn)
	}
	separator := engine.Text(schema.ClearedSeparator)
	values := engine.List(s.Columns(t), func(c Column) string {
		name := engine.Name(c.Name)
		if slices.Contains(t.Key, c.Name) {
			return name
		}
		cleared := fmt.Sprintf("list_has_any(string_split(%s, %s), list_value(%s))",
			schema.ClearedColumn, separator, s.clearingNames(t, c.Name))
		return fmt.Sprintf("arg_max_null(%[1]s, %[2]s) FILTER (WHERE %[1]s IS NOT NULL OR %[3]s)",
			name, CommitColumn, cleared)
	})
	allCleared := fmt.Sprintf("array_to_string(list_distinct(string_split(string_agg(%[1]s, %[2]s), %[2]s)), %[2]s)",
		schema.ClearedColumn, separator)
	return fmt.Sprintf("SELECT %[1]s, max(%[2]s), arg_max(%[3]s, %[2]s), %[4]s FROM (%[5]s) GROUP BY %[6]s",
		values, CommitColumn, DeletedColumn, allCleared, versions, t.KeySQL())
}

// storedColumns returns t's columns and the warehouse's own. A join's result
// is selected by these names, since Spark moves the columns of USING to the front.
func (s *Snapshot) storedColumns(t *Table) []Column {
	return append(s.Columns(t), t.SystemColumns()...)
}

// stored returns a query for the files' rows as they are, with every column of the table.
// Where a file is damaged, the query fails and names it, and no transaction that asked for it commits.
func (s *Snapshot) stored(t *Table, files []File, r Region) string {
	columns := s.storedColumns(t)
	if len(files) == 0 {
		return "SELECT " + project(columns, nil) + " WHERE false"
	}
	if err := s.w.checkAll(files); err != nil {
		s.damage.CompareAndSwap(nil, &err)
		// Given a column that is NULL, an engine would drop the whole query from a filter or a join.
		return "SELECT " + engine.List(columns, func(c Column) string {
			return engine.Failing(err, string(c.Type)) + " AS " + engine.Name(c.Name)
		}) + " WHERE " + engine.Failing(err, "BOOLEAN")
	}
	alike := map[string][]File{}
	for _, f := range files {
		layout := f.Columns
		// A column of this name hides the engine's own, which tells apart the files that are read together.
		if strings.Contains(strings.ToLower(f.Columns), "file_index") {
			layout += f.Name
		}
		alike[layout] = append(alike[layout], f)
	}
	var parts []string
	for _, layout := range slices.Sorted(maps.Keys(alike)) {
		parts = append(parts, s.storedAlike(t, columns, alike[layout], r))
	}
	return strings.Join(parts, " UNION ALL ")
}

func (s *Snapshot) storedAlike(t *Table, columns []Column, files []File, r Region) string {
	values := map[string]string{}
	for name := range strings.SplitSeq(files[0].Columns, "\n") {
		values[name] = engine.Name(name)
		if i := t.Index(name); i >= 0 && t.Evolves {
			values[name] = fmt.Sprintf("TRY_CAST(%s AS %s)", values[name], t.Columns[i].Type)
		}
	}
	s.readSpellings(t, values)
	if _, stored := values[CommitColumn]; !stored {
		commits := engine.List(files, func(f File) string { return fmt.Sprint(f.Commits.Last) })
		const commitOfFile = "list_extract(CAST(list_value(%s) AS BIGINT[]), CAST(file_index AS INT) + 1)"
		values[CommitColumn] = fmt.Sprintf(commitOfFile, commits)
		if len(files) == 1 {
			values[CommitColumn] = "CAST(" + commits + " AS BIGINT)"
		}
	}
	if !slices.ContainsFunc(files, func(f File) bool { return f.Deletions }) {
		delete(values, DeletedColumn)
	}
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = s.w.path(f)
	}
	source := engine.ReadParquet(paths...)
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s", project(columns, values), source, r.Condition(t))
}

// project returns a select list that takes each column from values, where it is there.
func project(columns []Column, values map[string]string) string {
	return engine.List(columns, func(c Column) string {
		value, present := values[c.Name]
		if !present {
			value = c.AbsentSQL()
		}
		return value + " AS " + engine.Name(c.Name)
	})
}

// Condition returns the SQL that is true of t's rows in the region.
func (r Region) Condition(t *Table) string {
	terms := []string{"true"}
	if r.From != "" {
		terms = append(terms, engine.Name(t.ShardKey)+" >= "+engine.Text(r.From))
	}
	if r.Before != "" {
		terms = append(terms, engine.Name(t.ShardKey)+" < "+engine.Text(r.Before))
	}
	if r.Time != nil && t.Time != "" {
		first := engine.Instant(r.Time.First)
		last := engine.Instant(r.Time.Last)
		if t.Columns[t.Index(t.Time)].Type == Date {
			first = engine.Date((r.Time.First + calendar.FullDay - 1).Day())
			last = engine.Date(r.Time.Last.Day())
		}
		terms = append(terms, fmt.Sprintf("%s BETWEEN %s AND %s", engine.Name(t.Time), first, last))
	}
	return strings.Join(terms, " AND ")
}

// CountByDay counts the files' rows above a commit, by the day of their time column.
func (s *Snapshot) CountByDay(
	ctx context.Context, t *Table, files []File, since Commit,
) (map[calendar.Day]int64, error) {
	counts := map[calendar.Day]int64{}
	if len(files) == 0 {
		return counts, nil
	}
	e, err := s.w.Engine()
	if err != nil {
		return nil, err
	}
	var day calendar.Day
	var rows int64
	query := fmt.Sprintf("SELECT epoch_us(%s) // %d, count(*) FROM (%s) WHERE %s > %d GROUP BY 1",
		engine.Name(t.Time), calendar.FullDay, s.stored(t, files, Region{}), CommitColumn, since)
	return counts, e.Each(ctx, query, []any{&day, &rows}, func() error {
		counts[day] = rows
		return nil
	})
}

// spellings returns the names under which files of t may have a column, its own first.
func (s *Snapshot) spellings(t *Table, column string) []string {
	names := []string{column}
	if !slices.ContainsFunc(t.Known, func(known KnownAttribute) bool { return known.Name == column }) {
		return names
	}
	for _, a := range s.metadata[t.Name].Attributes {
		if a.Name != column && t.AttributeName(a.Name) == column {
			names = append(names, a.Name)
		}
	}
	return names
}

// readSpellings adds the known attributes to values, which holds the SQL for each column of some files.
func (s *Snapshot) readSpellings(t *Table, values map[string]string) {
	for _, known := range t.Known {
		var present, prevailing []string
		for _, name := range s.spellings(t, known.Name) {
			if value, stored := values[name]; stored {
				present = append(present, value)
				prevailing = append(prevailing, fmt.Sprintf("CASE WHEN %s THEN %s END", known.Prevails(value), value))
			}
		}
		if len(present) == 1 {
			values[known.Name] = present[0]
		} else if len(present) > 1 {
			values[known.Name] = "coalesce(" + strings.Join(slices.Concat(prevailing, present), ", ") + ")"
		}
	}
}

// clearingNames returns an SQL list of the entries of schema.ClearedColumn that clear a column.
func (s *Snapshot) clearingNames(t *Table, column string) string {
	return engine.List(append([]string{schema.ClearsAll}, s.spellings(t, column)...), engine.Text)
}

// layers sorts files by how their rows must be read.
type layers struct {
	// alone share no key with any other file.
	alone []File
	// base share no key with each other, but may with patches.
	base    []File
	patches []File
	// ordered says that every patch is newer than each base file that it meets.
	ordered bool
}

// layer puts the large files below the small ones, so that reading compares
// most rows with a small set of keys and ranks only the few that are left.
func layer(t *Table, files []File) layers {
	if len(t.Key) == 0 {
		return layers{alone: files}
	}
	overlapping := overlaps(files)
	order := indexes(len(files))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(files[b].Rows, files[a].Rows) })
	l := layers{ordered: true}
	isBase := make([]bool, len(files))
	for _, i := range order {
		below := filter(overlapping[i], func(j int) bool { return isBase[j] })
		switch {
		case len(overlapping[i]) == 0:
			l.alone = append(l.alone, files[i])
		case len(below) == 0:
			isBase[i] = true
			l.base = append(l.base, files[i])
		default:
			l.patches = append(l.patches, files[i])
		}
	}
	for i, f := range files {
		if isBase[i] && slices.ContainsFunc(overlapping[i], func(j int) bool { return !files[j].follows(f) }) {
			l.ordered = false
		}
	}
	return l
}

// overlaps lists, for each file, the others that may share a key with it.
func overlaps(files []File) [][]int {
	order := indexes(len(files))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(files[a].Time.First, files[b].Time.First) })
	overlapping := make([][]int, len(files))
	for n, i := range order {
		for _, j := range order[n+1:] {
			if files[j].Time.First > files[i].Time.Last {
				break
			}
			if files[i].mayShareKeys(files[j]) {
				overlapping[i] = append(overlapping[i], j)
				overlapping[j] = append(overlapping[j], i)
			}
		}
	}
	return overlapping
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
