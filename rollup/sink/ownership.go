package rollup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/mysqldb"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// A table of a sink says in its comment whose it is. The comment is made by the same statement as the table and
// goes with it, so a table that someone else makes under the same name is never taken for the rollup's.

// owner is a rollup of one warehouse, as the writer of tables in a sink.
type owner struct {
	warehouse, rollup string
	// unmarked lists the tables that format 1, which wrote no comments, may have made.
	unmarked []string
}

func (r *Rollups) ownerOf(rollup string, s state, sent delivery) owner {
	marked := func(table string) bool { return slices.Contains(sent.Marked, table) }
	return owner{r.Warehouse.ID(), rollup, slices.DeleteFunc(slices.Clone(s.Format1Tables), marked)}
}

const markOpening = "[healthctl: "

// mark returns the words of a table's comment. They name the table, since CREATE TABLE … LIKE copies them.
func (o owner) mark(table string) string {
	return fmt.Sprintf("%s%s is written by the rollup %s of the warehouse %s]", markOpening, table, o.rollup, o.warehouse)
}

// sinkTable is a table that exists in a sink.
type sinkTable struct {
	view    bool
	comment string
	// madeByFormat1 says that it has the collation and the index that format 1 gave every table.
	madeByFormat1 bool
	// columns gives each column's type, by its name in lower case.
	columns map[string]string
	// required lists, in lower case, the columns that an INSERT must give a value for.
	required []string
}

// describe returns a table of the sink, or nil if there is none that the account can see.
func (s *sink) describe(ctx context.Context, name string) (*sinkTable, error) {
	const here = " WHERE table_schema = DATABASE() AND table_name = ?"
	found, err := s.query(ctx,
		"SELECT table_type, table_comment, table_collation FROM information_schema.tables"+here, name)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	t := &sinkTable{view: strings.Contains(found[0][0], "VIEW"), comment: found[0][1], columns: map[string]string{}}
	columns, err := s.query(ctx, `SELECT lower(column_name), column_type,
		is_nullable = 'NO' AND column_default IS NULL AND extra = '' FROM information_schema.columns`+here, name)
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		t.columns[c[0]] = c[1]
		if c[2] == "1" {
			t.required = append(t.required, c[0])
		}
	}
	if strings.Contains(t.comment, markOpening) || found[0][2] != "utf8mb4_bin" {
		return t, nil
	}
	index, err := s.query(ctx, "SELECT 1 FROM information_schema.statistics"+here+" AND index_name = 'by_date'", name)
	t.madeByFormat1 = len(index) > 0
	return t, err
}

// claim is what a sink holds under the names of a rollup's tables, and whose that is.
type claim struct {
	owner
	// ledger is the warehouse that last wrote the rollup there, if any has, and written how far it got.
	ledger  warehouse.Checkpoint
	written warehouse.Commit
	// objection, if set, is why the sink as a whole is not this warehouse's to write.
	objection string
	names     []string
	tables    map[string]*sinkTable
}

// review finds out whose the named tables of a sink are. It writes nothing.
func (r *Rollups) review(ctx context.Context, s *sink, o owner, names []string) (c claim, err error) {
	c = claim{owner: o, names: names, tables: map[string]*sinkTable{}}
	if c.ledger, c.written, err = s.ledger(ctx, o.rollup); err != nil {
		return c, err
	}
	for _, name := range names {
		if c.tables[name], err = s.describe(ctx, name); err != nil {
			return c, err
		}
	}
	if c.ledger.Warehouse == "" {
		return c, nil
	}
	passed, err := r.Warehouse.Passed(ctx, c.ledger)
	if c.ledger.Warehouse != o.warehouse {
		c.objection = "is written by another warehouse"
	} else if !passed {
		c.objection = "is ahead of this warehouse"
	}
	return c, err
}

func (c claim) isMarked(name string) bool {
	return c.tables[name] != nil && strings.Contains(c.tables[name].comment, c.mark(name))
}

// owns reports whether a table exists, and was made or adopted by the rollup.
func (c claim) owns(name string) bool {
	t := c.tables[name]
	if t == nil || c.ledger.Warehouse != "" && c.ledger.Warehouse != c.warehouse {
		return false
	}
	return c.isMarked(name) || t.madeByFormat1 && c.ledger.Warehouse != "" && slices.Contains(c.unmarked, name)
}

// contested lists the tables whose rows may be replaced only with the user's consent.
func (c claim) contested() []string {
	return slices.DeleteFunc(slices.Clone(c.names), func(name string) bool {
		return c.tables[name] == nil || c.objection == "" && c.owns(name)
	})
}

// refusal returns why the rollup may not write without that consent, or nil if it may.
func (c claim) refusal() error {
	const consent = "see what `healthctl rollup --adopt --dry-run` would delete, and pass --adopt if that is right"
	if c.objection != "" {
		return fmt.Errorf("it %s; %s", c.objection, consent)
	}
	if names := c.contested(); len(names) > 0 {
		return fmt.Errorf("the rollup %s did not make the table %s, and leaves it alone; "+
			"rename the level or the table, or %s", c.rollup, strings.Join(names, " or "), consent)
	}
	return nil
}

// checkAdoptable fails if a contested table could lose its rows and then not take the level's.
func (c claim) checkAdoptable(levels []*tables.Declared) error {
	for _, level := range levels {
		t := c.tables[level.Name]
		if !slices.Contains(c.contested(), level.Name) {
			continue
		}
		if t.view {
			return fmt.Errorf("%s is a view, which cannot be adopted; rename the level or the view", level.Name)
		}
		for _, column := range t.required {
			if len(level.Columns) > 0 && level.Index(column) < 0 {
				return fmt.Errorf("%s cannot be adopted, since its column %s needs a value that the level does not have; "+
					"rename the level or the table", level.Name, column)
			}
		}
	}
	return nil
}

// Adoption is a table of a sink whose rows --adopt deletes, to write a level's in their place.
type Adoption struct {
	Rollup string `json:"rollup"`
	Sink   string `json:"sink"`
	Table  string `json:"table"`
	Rows   int64  `json:"rows"`
	// Reason says why the table needs adopting.
	Reason string `json:"reason"`
}

func (c claim) adoptions(ctx context.Context, s *sink) (adoptions []Adoption, err error) {
	for _, name := range c.contested() {
		a := Adoption{Rollup: c.rollup, Sink: s.name, Table: name, Reason: "the rollup did not make it"}
		if c.objection != "" {
			a.Reason = "the sink " + c.objection
		}
		if err := s.db.QueryRowContext(ctx, "SELECT count(*) FROM "+mysqldb.Name(name)).Scan(&a.Rows); err != nil {
			return nil, err
		}
		adoptions = append(adoptions, a)
	}
	return adoptions, nil
}

// Adoptions lists what a run with Adopt would delete. It writes nothing.
func (r *Rollups) Adoptions(ctx context.Context) (all []Adoption, err error) {
	for _, d := range r.chosen() {
		if d.Sink == "" {
			continue
		}
		adoptions, err := r.adoptionsOf(ctx, d)
		if err != nil {
			return nil, fmt.Errorf("rollup %s: the sink %s: %w", d.name, d.Sink, err)
		}
		all = append(all, adoptions...)
	}
	return all, nil
}

func (r *Rollups) adoptionsOf(ctx context.Context, d definition) (adoptions []Adoption, err error) {
	s, err := r.connect(ctx, d.Sink)
	if err != nil {
		return nil, err
	}
	v, err := r.view(ctx, d)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	if !v.waiting(true) {
		if err := v.fitLevels(ctx); err != nil {
			return nil, err
		}
	}
	c, err := v.review(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := c.checkAdoptable(v.levels); err != nil {
		return nil, err
	}
	return c.adoptions(ctx, s)
}

func (v *view) review(ctx context.Context, s *sink) (claim, error) {
	sent, err := v.r.readDelivery(ctx, v.name)
	if err != nil {
		return claim{}, err
	}
	return v.r.review(ctx, s, v.r.ownerOf(v.name, v.state, sent), v.levelTables())
}

// addMark makes an existing table the rollup's. Its own comment stays, without any other owner's mark.
func (c claim) addMark(ctx context.Context, s *sink, name string) error {
	own, _, _ := strings.Cut(c.tables[name].comment, markOpening)
	comment := strings.TrimSpace(strings.TrimSpace(own) + " " + c.mark(name))
	if _, err := s.db.ExecContext(ctx, "ALTER TABLE "+mysqldb.Name(name)+" COMMENT = ?", comment); err != nil {
		return err
	}
	c.tables[name].comment = comment
	return nil
}

// confirm fails if a table has been replaced since it was reviewed.
// The transaction must have read the table, which keeps it from being replaced afterwards.
func (c claim) confirm(ctx context.Context, tx *sql.Tx, name string) error {
	if !c.isMarked(name) {
		return nil
	}
	var comment string
	const query = "SELECT table_comment FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?"
	if err := tx.QueryRowContext(ctx, query, name).Scan(&comment); err != nil {
		return err
	}
	if !strings.Contains(comment, c.mark(name)) {
		return fmt.Errorf("another table has taken the place of %s", name)
	}
	return nil
}
