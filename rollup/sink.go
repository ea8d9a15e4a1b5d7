package rollup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/mysqldb"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// ledgerTable says, for each rollup, which warehouse writes it and how far it has got.
const ledgerTable = "healthctl_rollups"

// sink is a MySQL database that holds a copy of the levels.
type sink struct {
	db *sql.DB
	// prepared stands for the levels whose tables are known to be there.
	prepared string
}

func openSink(address string) (*sink, error) {
	c, err := mysqldb.Parse(address)
	if err != nil {
		return nil, err
	}
	// A value that does not fit must be an error, and not be cut short.
	c.InterpolateParams, c.Params["sql_mode"] = true, "'STRICT_ALL_TABLES'"
	db, err := mysqldb.Open(c)
	return &sink{db: db}, err
}

func (s *sink) query(ctx context.Context, query string, args ...any) ([][]string, error) {
	return mysqldb.Rows(s.db.QueryContext(ctx, query, args...)) //nolint:rowserrcheck // Rows checks it
}

func isMissingTable(err error) bool { return hasCode(err, noSuchTable) }

func (s *sink) ledger(ctx context.Context, rollup string) (owner warehouse.Position, written warehouse.Commit, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT warehouse, seen, stamp, written FROM "+ledgerTable+" WHERE name = ?", rollup).
		Scan(&owner.Warehouse, &owner.Commit, &owner.Stamp, &written)
	if errors.Is(err, sql.ErrNoRows) || isMissingTable(err) {
		s.prepared, err = "", nil
	}
	return owner, written, err
}

func (s *sink) saveLedger(ctx context.Context, rollup string, at warehouse.Position, written warehouse.Commit) error {
	_, err := s.db.ExecContext(ctx, "REPLACE INTO "+ledgerTable+" VALUES (?, ?, ?, ?, ?)", rollup, at.Warehouse, at.Commit, at.Stamp, written)
	return err
}

// columnType returns MySQL's type for a column of a level. Text is compared byte by byte, as it was grouped.
func columnType(c warehouse.Column, grouped bool) string {
	switch {
	case c.Type == warehouse.Text && grouped:
		return "varchar(512)"
	case c.Type == warehouse.Text:
		return "longtext"
	case c.Type == warehouse.Bool:
		return "tinyint"
	case c.Type == warehouse.Timestamp || c.Type == warehouse.Instant:
		return "datetime(6)"
	}
	return strings.ToLower(string(c.Type))
}

// prepare makes the tables and columns that the levels need, and reports whether any was missing.
func (s *sink) prepare(ctx context.Context, levels []*tables.Declared) (created bool, err error) {
	if s.prepared == digest(levels) {
		return false, nil
	}
	existing, err := mysqldb.Rows(s.db.QueryContext(ctx, "SELECT table_name, column_name, column_type FROM information_schema.columns WHERE table_schema = DATABASE()")) //nolint:rowserrcheck // Rows checks it
	if err != nil {
		return false, err
	}
	has := map[string]map[string]string{}
	for _, c := range existing {
		if has[c[0]] == nil {
			has[c[0]] = map[string]string{}
		}
		has[c[0]][strings.ToLower(c[1])] = c[2]
	}
	var statements []string
	if has[ledgerTable] == nil {
		statements = append(statements, "CREATE TABLE IF NOT EXISTS "+ledgerTable+
			" (name varchar(64) PRIMARY KEY, warehouse varchar(64) NOT NULL, seen bigint NOT NULL, stamp varchar(64) NOT NULL, written bigint NOT NULL)")
	}
	for _, level := range levels {
		statements = append(statements, changesFor(level, has[level.Name])...)
	}
	for _, statement := range statements {
		if _, err := s.db.ExecContext(ctx, statement); err != nil {
			return false, fmt.Errorf("%s: %w", statement, err)
		}
	}
	s.prepared = digest(levels)
	return len(statements) > 0, nil
}

// changesFor returns the statements that give a level its table. No column is ever dropped or narrowed.
func changesFor(level *tables.Declared, has map[string]string) (statements []string) {
	var columns, index []string
	for i, c := range level.Columns {
		column := mysqldb.Name(c.Name) + " " + columnType(c, i <= level.By)
		present, exists := has[strings.ToLower(c.Name)]
		old, _ := tables.ParseType(present)
		if _, _, numeric := old.Digits(); has != nil && !exists {
			statements = append(statements, "ALTER TABLE "+mysqldb.Name(level.Name)+" ADD COLUMN "+column)
		} else if wider := old.Widen(c.Type); exists && numeric && c.Type != warehouse.Bool && wider != old && (wider == c.Type || old == warehouse.Int || c.Type != warehouse.Int) {
			statements = append(statements, "ALTER TABLE "+mysqldb.Name(level.Name)+" MODIFY COLUMN "+column)
		}
		if columns = append(columns, column); i <= min(level.By, 3) {
			index = append(index, mysqldb.Name(c.Name)+map[bool]string{true: "(64)"}[c.Type == warehouse.Text])
		}
	}
	if has != nil {
		return statements
	}
	// A primary key could not hold the NULL of the rows that have no match in a lookup.
	return []string{fmt.Sprintf("CREATE TABLE %s (%s, KEY by_date (%s)) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
		mysqldb.Name(level.Name), strings.Join(columns, ", "), strings.Join(index, ", "))}
}

// dates returns those that any level's table has rows for.
func (s *sink) dates(ctx context.Context, levels []*tables.Declared) (dates []calendar.Day, err error) {
	for _, level := range levels {
		rows, err := mysqldb.Rows(s.db.QueryContext(ctx, fmt.Sprintf("SELECT DISTINCT %s FROM %s", mysqldb.Name(level.Date), mysqldb.Name(level.Name)))) //nolint:rowserrcheck // Rows checks it
		if err != nil && !isMissingTable(err) {
			return nil, err
		}
		for _, r := range rows {
			var day calendar.Day
			if day.UnmarshalText([]byte(r[0])) == nil && !slices.Contains(dates, day) {
				dates = append(dates, day)
			}
		}
	}
	return dates, nil
}

// mend makes one date's rows equal the wanted ones in all levels at once, and counts those that differed.
func (s *sink) mend(ctx context.Context, levels []*tables.Declared, wanted []map[calendar.Day][]row, day calendar.Day, writes bool) (differing int64, err error) {
	// Gap locks would hold up the writers of neighbouring dates.
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	for i, level := range levels {
		stored, err := storedRows(ctx, tx, level, day)
		if err != nil && (writes || !isMissingTable(err)) {
			return 0, err
		}
		stale, fresh, n := compare(level, stored, wanted[i][day])
		if differing += n; !writes {
			continue
		}
		if err := writeRows(ctx, tx, level, day, stale, fresh); err != nil {
			return 0, fmt.Errorf("write %s: %w", level.Name, err)
		}
	}
	return differing, tx.Commit()
}

func columnList(level *tables.Declared) string {
	return engine.List(level.Columns, func(c warehouse.Column) string { return mysqldb.Name(c.Name) })
}

func storedRows(ctx context.Context, tx *sql.Tx, level *tables.Declared, day calendar.Day) (stored []row, err error) {
	rows, err := tx.QueryContext(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s = ?", columnList(level), mysqldb.Name(level.Name), mysqldb.Name(level.Date)), day.String())
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		r := make(row, len(level.Columns))
		if err := rows.Scan(r.pointers()...); err != nil {
			return nil, err
		}
		stored = append(stored, r)
	}
	return stored, rows.Err()
}

func writeRows(ctx context.Context, tx *sql.Tx, level *tables.Declared, day calendar.Day, stale, fresh []row) error {
	const together = 500
	match := "(true"
	for _, c := range level.Columns[1 : 1+level.By] {
		// The cast keeps "a" and "a " apart, which MySQL would take for one.
		match += map[bool]string{true: " AND CAST(%[1]s AS BINARY) <=> ?", false: " AND %[1]s <=> ?"}[c.Type == warehouse.Text]
		match = strings.ReplaceAll(match, "%[1]s", mysqldb.Name(c.Name))
	}
	for rows := range slices.Chunk(stale, together) {
		args := []any{day.String()}
		for _, r := range rows {
			args = append(args, r[1:1+level.By].values()...)
		}
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = ? AND (false%s)",
			mysqldb.Name(level.Name), mysqldb.Name(level.Date), strings.Repeat(" OR "+match+")", len(rows))), args...); err != nil {
			return err
		}
	}
	tuple := ", (?" + strings.Repeat(", ?", len(level.Columns)-1) + ")"
	for rows := range slices.Chunk(fresh, together) {
		var args []any
		for _, r := range rows {
			args = append(args, r.values()...)
		}
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES %s",
			mysqldb.Name(level.Name), columnList(level), strings.Repeat(tuple, len(rows))[1:]), args...); err != nil {
			return err
		}
	}
	return nil
}
