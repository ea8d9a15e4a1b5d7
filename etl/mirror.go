package etl

import (
	"cmp"
	"context"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"healthctl/etl/format"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/suggest"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// mirror writes the rows of a declared table, whatever their source.
type mirror struct {
	*tables.Declared
	l        *loader
	settings config.Table
	// given holds the columns whose types the settings give.
	given []warehouse.Column
	into  *warehouse.Table
	zone  *zone
	// described says that a database has given the columns, so that rows add none.
	described bool
	// redefined says that this load changes such a table's definition.
	redefined bool
	// established counts the columns that were stored before this load.
	established int

	// writer is nil until a row comes, and again when the columns have changed.
	writer *warehouse.Writer
	slots  []slot
	// spelled marks the exact columns with a number that a Value cannot hold, which are stored as text.
	spelled map[string]bool
	// The positions of some columns; -1 where there is none.
	date, user, bucketed int
	bucket               struct {
		number int64
		text   string
	}

	optOuts mirrorOptOuts

	order warehouse.Value
	// unsure says that a row may have left another date without saying which.
	unsure bool
	// filled holds the dates that got a row.
	filled map[calendar.Day]bool
	// emptied holds the dates that lost their rows and keep their summaries.
	emptied []calendar.Day
	// underLock is further work that needs the stored rows to stand still.
	underLock func(context.Context) error
}

// CheckDeclared reports what is wrong with the declared tables, as far as the settings alone can tell.
func CheckDeclared(declared config.Named[config.Table]) error {
	for _, d := range declared {
		_, err := givenColumns(d.Value)
		if into := d.Value.Into; into != "" && tables.Find(tables.Raw, into) == nil {
			err = fmt.Errorf("into: there is no built-in table %q; %s", into, suggest.Hint(into, tables.Names(tables.Raw)))
		} else if tables.Find(tables.All(), strings.ToLower(d.Name)) != nil {
			err = fmt.Errorf("that name is a built-in table's; choose another, and add `table: %s` and `into: %s`", d.Name, d.Name)
		}
		if err != nil {
			return fmt.Errorf("tables.%s: %w", d.Name, err)
		}
	}
	return nil
}

func givenColumns(t config.Table) (columns []warehouse.Column, err error) {
	for _, c := range t.Columns {
		is, known := tables.ParseType(c.Value)
		if !known {
			return nil, fmt.Errorf("columns.%s: %q is none of bigint, decimal(P,S), double, boolean, date, timestamp, timestamptz and text", c.Name, c.Value)
		}
		columns = append(columns, warehouse.Column{Name: c.Name, Type: is})
	}
	return columns, nil
}

func (l *loader) zoneName() string { return cmp.Or(l.options.Zone, time.UTC).String() }

// mirrorOf returns the load's mirror of a declared table.
func (l *loader) mirrorOf(ctx context.Context, name string) (*mirror, error) {
	for _, m := range l.mirrors {
		if m.Name == name {
			return m, nil
		}
	}
	d, err := tables.ReadDeclared(ctx, l.w, name)
	if err != nil {
		return nil, err
	}
	settings, _ := l.options.Declared.Get(name)
	m := &mirror{Declared: d, l: l, settings: settings, established: len(d.Columns), into: tables.Find(tables.Raw, settings.Into),
		spelled: map[string]bool{}, filled: map[calendar.Day]bool{}}
	if len(d.Columns) == 0 {
		d.Key, d.Date, d.Zone = settings.Key, settings.Date, l.zoneName()
	}
	// An erasure stores the column that it found users' ids in, which the table's own settings need not name.
	if mapped := userColumn(settings); mapped != tables.SSOID || d.Index(d.User) < 0 {
		d.User = mapped
	}
	if m.given, err = givenColumns(settings); err != nil {
		return nil, err
	}
	if m.zone, err = l.zones.named(d.Zone); err != nil {
		return nil, err
	}
	l.mirrors = append(l.mirrors, m)
	return m, l.tx.Refresh(ctx, d.Table())
}

// binding gives, for each column of a mirror, its position in some rows; -1 where they lack it.
type binding []int

// bind matches rows' columns to the table's, adding and widening those as needed.
func (m *mirror) bind(columns []warehouse.Column) (binding, error) {
	if !m.described && (!slices.Equal(m.Key, m.settings.Key) && m.settings.Source == "" || m.Date != m.settings.Date) {
		return nil, fatal{fmt.Errorf("the key or the date of %s is not what its rows were stored by; declare it under a new name", m.Name)}
	}
	for _, c := range columns {
		if !m.described && c.Name != "" {
			if err := m.admit(c); err != nil {
				return nil, err
			}
		}
	}
	b := make(binding, len(m.Columns))
	for i, own := range m.Columns {
		b[i] = slices.IndexFunc(columns, func(c warehouse.Column) bool { return strings.EqualFold(c.Name, own.Name) })
	}
	for _, name := range m.Key {
		if i := m.Index(name); i < 0 || b[i] < 0 {
			return nil, fmt.Errorf("there is no column %s, which is part of the key of %s", name, m.Name)
		}
	}
	if m.Date != "" && m.Index(m.Date) < 0 {
		return nil, fmt.Errorf("there is no column %s, which is the date of %s", m.Date, m.Name)
	}
	return b, nil
}

// typeFor returns a column's type: that of the settings, if they give one.
func (m *mirror) typeFor(c warehouse.Column) warehouse.Type {
	if i := slices.IndexFunc(m.given, func(g warehouse.Column) bool { return strings.EqualFold(g.Name, c.Name) }); i >= 0 {
		return m.given[i].Type
	}
	return c.Type
}

func (m *mirror) admit(c warehouse.Column) error {
	is, i := m.typeFor(c), m.Index(c.Name)
	switch {
	case i >= 0 && is != "":
		m.Guessed = slices.DeleteFunc(m.Guessed, func(name string) bool { return name == m.Columns[i].Name })
		return m.retype(i, m.known(i).Widen(is))
	case i >= 0:
		return nil
	case len(m.Columns) == format.MaxColumns:
		return fatal{format.ErrTooManyColumns}
	case strings.HasPrefix(c.Name, "__") || strings.Contains(c.Name, "\n") || c.Name == warehouse.CommitColumn || c.Name == warehouse.DeletedColumn:
		return nil // such as Debezium's __op; the names are the warehouse's own
	}
	if m.Columns = append(m.Columns, warehouse.Column{Name: strings.Clone(c.Name), Type: cmp.Or(is, warehouse.Text)}); is == "" {
		m.Guessed, m.Untyped = append(m.Guessed, m.Columns[len(m.Columns)-1].Name), append(m.Untyped, m.Columns[len(m.Columns)-1].Name)
	}
	return m.reopen()
}

// known returns a column's type, or none if it has had no value to guess by.
func (m *mirror) known(i int) warehouse.Type {
	if slices.Contains(m.Untyped, m.Columns[i].Name) {
		return ""
	}
	return m.Columns[i].Type
}

func (m *mirror) retype(i int, is warehouse.Type) error {
	if is == m.known(i) {
		return nil
	}
	m.Columns[i].Type = is
	m.Untyped = slices.DeleteFunc(m.Untyped, func(name string) bool { return name == m.Columns[i].Name })
	return m.reopen()
}

// reopen has the next rows go to new files, since the columns are others.
func (m *mirror) reopen() error {
	w := m.writer
	if m.writer = nil; w == nil {
		return nil
	}
	if err := w.Close(); err != nil {
		return fatal{stored(err)}
	}
	return nil
}

func (m *mirror) open() {
	t := m.Table()
	m.slots, m.date, m.user, m.bucketed = nil, m.Index(m.Date), m.Index(m.User), -1
	for i, c := range m.Columns {
		s := slotFor(m.known(i), m.spelled[c.Name])
		s.keyed, s.guessed = slices.Contains(t.Key, c.Name), slices.Contains(m.Guessed, c.Name)
		m.slots, t.Columns[i].Type = append(m.slots, s), s.stored
	}
	if i := slices.IndexFunc(m.Key, func(name string) bool { return m.Index(name) != m.date }); i >= 0 {
		m.bucketed = m.Index(m.Key[i])
	}
	m.findOptOutColumns()
	m.writer = m.l.tx.Writer(t)
}

var noCell format.Cell

func (b binding) cell(cells []format.Cell, column int) *format.Cell {
	if uint(column) < uint(len(b)) && uint(b[column]) < uint(len(cells)) {
		return &cells[b[column]]
	}
	return &noCell
}

// bucketOf returns text that sorts as the key's first column does. Whole
// numbers share one in runs, which keeps it cheap to store and to compare.
func (m *mirror) bucketOf(c *format.Cell) string {
	n := c.N
	if is := m.slots[m.bucketed].is; is != warehouse.Int && is != warehouse.Text && !m.slots[m.bucketed].exact {
		return ""
	} else if c.Kind != format.KindWhole || c.Scale > 0 {
		var err error
		text := c.String()
		if is != warehouse.Text {
			text, _ = m.l.plain(c, true, 0)
			text, _, _ = strings.Cut(text, ".")
		}
		if n, err = strconv.ParseInt(text, 10, 64); err != nil {
			return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), 32)], "\x00", ""), "")
		}
	}
	if n >>= 8; n != m.bucket.number || m.bucket.text == "" {
		m.bucket.number = n
		m.bucket.text = base32.HexEncoding.WithPadding(base32.NoPadding).EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(n<<8)^1<<63)[:7])
	}
	return m.bucket.text
}

// errRetyped says that a column has been widened for a row, which must be written again.
var errRetyped = errors.New("a column was widened")

// effect is what a row does to its key.
type effect uint8

const (
	upserts effect = iota
	deletes
	// deletesAnywhere is a deletion that does not know its row's date.
	deletesAnywhere
)

// put stores a row. certain says that it cannot have come from another date unannounced.
func (m *mirror) put(b binding, cells []format.Cell, line int64, e effect, certain bool) error {
	err := errRetyped
	for errors.Is(err, errRetyped) {
		err = m.tryPut(b, cells, line, e)
	}
	if len(m.optOuts.columns) > 0 && e == upserts {
		m.noteOptOut(b, cells, err)
	}
	m.unsure = m.unsure || err == nil && !certain
	return err
}

func (m *mirror) tryPut(b binding, cells []format.Cell, line int64, e effect) (err error) {
	if m.writer == nil {
		m.open()
	}
	if m.user >= 0 && m.l.erasures.Any() {
		if _, erased := m.l.erasures.Until(b.cell(cells, m.user).String()); erased {
			return errErased
		}
	}
	var bucket string
	if m.bucketed >= 0 {
		bucket = m.bucketOf(b.cell(cells, m.bucketed))
	}
	row, err := m.writer.Row(bucket)
	if err != nil {
		return fatal{stored(err)}
	}
	for i := range m.slots {
		s, c := &m.slots[i], b.cell(cells, i)
		if e != upserts && !s.keyed && (i != m.date || e == deletesAnywhere) {
			continue
		}
		if row[i], err = m.convert(i, c, line); err != nil {
			return err
		}
		if s.keyed && !row[i].Present() {
			return fmt.Errorf("there is no %s, which is part of the key", m.Columns[i].Name)
		}
	}
	if m.date >= 0 {
		if err := m.file(row, b.cell(cells, m.date), line, e); err != nil {
			return err
		}
	}
	m.writer.Append(e != upserts)
	return nil
}

// file sets the day under which a row is filed.
func (m *mirror) file(row []warehouse.Value, date *format.Cell, line int64, e effect) (err error) {
	day := tables.Undated
	if row[m.date].Present() {
		if day, err = m.dayOf(row[m.date], date, line); err != nil {
			return err
		}
	}
	filed := len(m.slots) + 1
	if row[filed], row[filed+1] = warehouse.Value(day), 0; !m.slots[m.date].keyed {
		m.order++
		row[filed+1] = m.order
	}
	if e == upserts && !m.filled[day] {
		m.filled[day] = true
	}
	return nil
}

func (m *mirror) dayOf(v warehouse.Value, date *format.Cell, line int64) (calendar.Day, error) {
	switch m.slots[m.date].is {
	case warehouse.Date:
		return calendar.Day(v), nil
	case warehouse.Timestamp:
		return calendar.Micros(v).Day(), nil
	case warehouse.Instant:
		return moment{instant: calendar.Micros(v), offset: m.zone.offsetAt(calendar.Micros(v))}.clock().Day(), nil
	}
	w, ok := m.l.times.Read(date, line)
	if !ok {
		return 0, fmt.Errorf("%s is %s, not a date", m.Date, brief(date.String(), 40))
	}
	if w.Form == parse.Universal {
		w.Clock += calendar.Micros(m.zone.offsetAt(w.Clock)) * calendar.Minute
	}
	return w.Clock.Day(), nil
}
