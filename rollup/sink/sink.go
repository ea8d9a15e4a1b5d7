package rollup

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	// name is that of its source in the settings.
	name string
	db   *sql.DB
	// unmarkable lists the tables whose comments this process could not change.
	unmarkable []string
}

const (
	// answerPatience is how long a sink has to show that it is there, and statementPatience to run a statement.
	answerPatience    = 10 * time.Second
	statementPatience = 30 * time.Minute
)

func openSink(name, address string) (*sink, error) {
	c, err := mysqldb.Parse(address)
	if err != nil {
		return nil, err
	}
	// A value that does not fit must be an error, and not be cut short.
	c.InterpolateParams, c.Params["sql_mode"] = true, "'STRICT_ALL_TABLES'"
	// An ALTER that waits for a table's lock holds up all who come after it.
	c.Params["lock_wait_timeout"] = "10"
	c.ReadTimeout = cmp.Or(c.ReadTimeout, statementPatience)
	db, err := mysqldb.Open(c)
	return &sink{name: name, db: db}, err
}

// connect returns a source as a sink, if it answers.
func (r *Rollups) connect(ctx context.Context, name string) (*sink, error) {
	if r.sinks[name] == nil {
		source, _ := r.Sources.Get(name)
		s, err := openSink(name, source.URL)
		if err != nil {
			return nil, fmt.Errorf("sources.%s: %w", name, err)
		}
		if r.sinks == nil {
			r.sinks = map[string]*sink{}
		}
		r.sinks[name] = s
	}
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	if err := r.sinks[name].db.PingContext(ctx); err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	return r.sinks[name], nil
}

func (s *sink) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if _, err := s.db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func (s *sink) query(ctx context.Context, query string, args ...any) ([][]string, error) {
	return mysqldb.Rows(s.db.QueryContext(ctx, query, args...)) //nolint:rowserrcheck // Rows checks it
}

func isMissingTable(err error) bool { return hasCode(err, noSuchTable) }

func (s *sink) ledger(ctx context.Context, rollup string) (owner warehouse.Checkpoint, written warehouse.Commit, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT warehouse, seen, stamp, written FROM "+ledgerTable+" WHERE name = ?", rollup).
		Scan(&owner.Warehouse, &owner.Commit, &owner.Stamp, &written)
	if errors.Is(err, sql.ErrNoRows) || isMissingTable(err) {
		err = nil
	}
	return owner, written, err
}

func (s *sink) saveLedger(ctx context.Context, rollup string, at warehouse.Checkpoint, written warehouse.Commit) error {
	_, err := s.db.ExecContext(ctx, "REPLACE INTO "+ledgerTable+" VALUES (?, ?, ?, ?, ?)", rollup, at.Warehouse, at.Commit, at.Stamp, written)
	return err
}

// resetLedger records that the rollup is this warehouse's, and that none of its dates is known to be written.
func (s *sink) resetLedger(ctx context.Context, rollup string, at warehouse.Checkpoint) error {
	if err := s.saveLedger(ctx, rollup, at, 0); !isMissingTable(err) {
		return err
	}
	const columns = "name varchar(64) PRIMARY KEY, warehouse varchar(64) NOT NULL, " +
		"seen bigint NOT NULL, stamp varchar(64) NOT NULL, written bigint NOT NULL"
	if err := s.execAll(ctx, []string{"CREATE TABLE IF NOT EXISTS " + ledgerTable + " (" + columns + ")"}); err != nil {
		return err
	}
	return s.saveLedger(ctx, rollup, at, 0)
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

// changesFor returns the statements that make the tables and columns that the levels need.
func (c claim) changesFor(levels []*tables.Declared) (statements []string) {
	for _, level := range levels {
		var has map[string]string
		if t := c.tables[level.Name]; t != nil {
			has = t.columns
		}
		statements = append(statements, changesFor(level, has, c.mark(level.Name))...)
	}
	return statements
}

// changesFor returns the statements that give a level its table. No column is ever dropped or narrowed.
func changesFor(level *tables.Declared, has map[string]string, comment string) (statements []string) {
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
	return []string{fmt.Sprintf("CREATE TABLE %s (%s, KEY by_date (%s)) "+
		"ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin COMMENT = '%s'",
		mysqldb.Name(level.Name), strings.Join(columns, ", "), strings.Join(index, ", "), comment)}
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

// deleteUndated deletes the rows that belong to no date.
func (s *sink) deleteUndated(ctx context.Context, c claim, levels []*tables.Declared) error {
	for _, level := range levels {
		if err := s.deleteWhere(ctx, c, level.Name, mysqldb.Name(level.Date)+" IS NULL"); err != nil {
			return err
		}
	}
	return nil
}

// deleteWhere deletes rows from a table, if that is still the rollup's.
func (s *sink) deleteWhere(ctx context.Context, c claim, table, condition string, args ...any) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, "SELECT 1 FROM "+mysqldb.Name(table)+" LIMIT 1"); err != nil {
		return err
	}
	if err := c.confirm(ctx, tx, table); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM "+mysqldb.Name(table)+" WHERE "+condition, args...); err != nil {
		return fmt.Errorf("write %s: %w", table, err)
	}
	return tx.Commit()
}

// mend counts one date's rows that differ from the wanted ones.
// Given a claim, it makes them equal in all levels at once.
func (s *sink) mend(ctx context.Context, levels []*tables.Declared, wanted []map[calendar.Day][]row,
	day calendar.Day, c *claim,
) (differing int64, err error) {
	writes := c != nil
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
		differing += n
		if !writes || n == 0 {
			continue
		}
		if err := c.confirm(ctx, tx, level.Name); err != nil {
			return 0, err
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
