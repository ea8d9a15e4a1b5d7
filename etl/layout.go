package etl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"healthctl/etl/cdc/messages"
	"healthctl/etl/format"
	"healthctl/etl/parse"
	"healthctl/internal/naming"
	"healthctl/internal/suggest"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// export is the layout of a file that another product writes.
type export struct {
	table *warehouse.Table
	// marks are the headers by which it is known.
	marks []string
	// headers gives its name for each column.
	headers map[string]string
}

// kilometres is the one header of an export whose unit is not the table's.
const kilometres = "TotalDistance"

var fitabase = []export{
	{tables.Daily, []string{"ActivityDate", "TotalSteps"}, map[string]string{
		"ssoid": "Id", "day": "ActivityDate", "steps": "TotalSteps", "distance_m": kilometres, "total_kcal": "Calories",
		"moderate_min": "FairlyActiveMinutes", "vigorous_min": "VeryActiveMinutes"}},
	{tables.Daily, []string{"ActivityDay", "StepTotal"}, map[string]string{"ssoid": "Id", "day": "ActivityDay", "steps": "StepTotal"}},
	{tables.Daily, []string{"SleepDay", "TotalMinutesAsleep"}, map[string]string{
		"ssoid": "Id", "day": "SleepDay", "asleep_min": "TotalMinutesAsleep", "in_bed_min": "TotalTimeInBed"}},
	{tables.Steps, []string{"ActivityHour", "StepTotal"}, map[string]string{"ssoid": "Id", "start_at": "ActivityHour", "steps": "StepTotal"}},
}

// squash drops all that people vary in a name: case, spaces and punctuation.
func squash(name string) string { return naming.Key(name) }

// named reports whether a file's name starts with a table's.
func named(file, table string) bool {
	rest, starts := strings.CutPrefix(naming.Column(filepath.Base(file))+"_", strings.ToLower(table))
	return starts && rest != "" && !unicode.IsLetter([]rune(rest)[0])
}

// tableByName returns the built-in table with whose name a file's name starts, or nil.
func tableByName(file string) *warehouse.Table {
	if i := slices.IndexFunc(tables.Raw, func(t *warehouse.Table) bool { return named(file, t.Name) }); i >= 0 {
		return tables.Raw[i]
	}
	return nil
}

func (r ReadOptions) tableNames() []string {
	return append(tables.Names(tables.Raw), r.Declared.Names()...)
}

// Check reports what is wrong with the options, whatever the files hold.
func (r ReadOptions) Check() error {
	if r.Table != "" && !slices.Contains(r.tableNames(), r.Table) {
		return fmt.Errorf("there is no table %q to load; %s", r.Table, suggest.Hint(r.Table, r.tableNames()))
	}
	if !slices.Contains([]messages.Format{"", messages.Canal, messages.Debezium}, r.Format) {
		return fmt.Errorf("--format is %s or %s, and only for dumps of change messages; other files are known by their content", messages.Canal, messages.Debezium)
	}
	if r.Format != "" && len(r.Declared) == 0 {
		return errors.New("--format replays changes into the tables of the settings, and none is declared")
	}
	if !slices.Contains([]parse.DateOrder{"", parse.DayFirst, parse.MonthFirst}, r.DateOrder) {
		return fmt.Errorf("--date-order is %s or %s, not %q", parse.DayFirst, parse.MonthFirst, r.DateOrder)
	}
	if !slices.Contains([]parse.DecimalMark{"", parse.DecimalPoint, parse.DecimalComma}, r.Decimal) {
		return fmt.Errorf("--decimal is %s or %s, not %q", parse.DecimalPoint, parse.DecimalComma, r.Decimal)
	}
	_, err := format.TextEncoding(r.Encoding)
	return err
}

// exportOf returns the known export that a sheet is, or an empty one.
func (r ReadOptions) exportOf(s *format.Sheet) export {
	for _, e := range fitabase {
		missing := slices.ContainsFunc(e.marks, func(mark string) bool { return s.Find(mark) < 0 })
		if !missing && (r.Table == "" || r.Table == e.table.Name) {
			return e
		}
	}
	return export{}
}

// tableFor returns the table that a sheet is for.
func (r ReadOptions) tableFor(s *format.Sheet) (*warehouse.Table, error) {
	if t := cmp.Or(s.Table, tables.Find(tables.Raw, r.Table), r.exportOf(s).table, tableByName(s.Name)); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("it %w; %s", format.ErrNoTable, r.noTableAdvice())
}

func (r ReadOptions) noTableAdvice() string {
	return "pass --table, or start its name with one of " + strings.Join(r.tableNames(), ", ")
}

// tableHint returns the table that the options or a file's name point to, or "" if only its content can tell.
func (r ReadOptions) tableHint(file string) string {
	if r.Format != "" {
		// A dump has more to give once another table is declared.
		return strings.Join(r.Declared.Names(), ",")
	}
	if name := cmp.Or(r.Table, r.declaredFor(&format.Sheet{Name: file})); name != "" {
		return name
	}
	if t := tableByName(file); t != nil {
		return t.Name
	}
	return ""
}

// arrangement says where each column of a table is in a sheet.
type arrangement struct {
	table  *warehouse.Table
	export export
	// sources gives the position of a column or an attribute, and constants its --set value.
	sources   map[string]int
	constants map[string]string
	ignored   []string
	// moreOptOuts gives the positions of further spellings of opt_out.
	moreOptOuts []int
	// faults are what keeps the sheet from being loaded.
	faults []error
}

// layOut matches a sheet's header to its table.
func (r ReadOptions) layOut(s *format.Sheet) (*arrangement, error) {
	t, err := r.tableFor(s)
	if err != nil {
		return nil, err
	}
	l := &arrangement{table: t, export: r.exportOf(s), sources: map[string]int{}, constants: map[string]string{}}
	claimed := map[int]bool{}
	for _, target := range slices.Sorted(maps.Keys(r.Map)) {
		if name, position := l.optionColumn("--map", target), s.Find(r.Map[target]); name != "" && position >= 0 {
			l.sources[name], claimed[position] = position, true
		} else if name != "" && (s.Find(name) < 0 || name != tables.SSOID) && !s.Loose && s.Table == nil {
			// In a folder, some files may call their id ssoid already.
			l.fault("--map %s=%s: there is no such column; %s", target, r.Map[target], suggest.Hint(r.Map[target], s.Header))
		}
	}
	for name, header := range l.export.headers {
		if position := s.Find(header); position >= 0 && !l.has(name) {
			l.sources[name], claimed[position] = position, true
		}
	}
	l.claimByName(s, claimed)
	for _, target := range slices.Sorted(maps.Keys(r.Set)) {
		name := l.optionColumn("--set", target)
		if position, both := l.sources[name]; both && s.Table == nil {
			l.fault("--set %s would override its column %q; leave one of them out", target, s.Header[position])
		} else if name != "" {
			delete(l.sources, name)
			l.constants[name] = r.Set[target]
		}
	}
	if !s.Loose {
		l.checkRequired(s)
	}
	return l, nil
}

func (l *arrangement) fault(format string, args ...any) {
	l.faults = append(l.faults, fmt.Errorf(format, args...))
}

func (l *arrangement) has(name string) bool {
	_, sourced := l.sources[name]
	_, constant := l.constants[name]
	return sourced || constant
}

// column returns the table's name for a header, or "" if it has no place for it.
func (l *arrangement) column(header string) string {
	if name := inputColumn(l.table, header); name != "" || !l.table.Open || squash(header) == "" {
		return name
	}
	name := l.table.AttributeName(naming.Column(header))
	if l.table.Index(name) >= 0 || name == tables.LocalOf(l.table.Time) {
		return naming.PropertyPrefix + name
	}
	return name
}

func inputColumn(t *warehouse.Table, header string) string {
	header = squash(header)
	for _, name := range inputColumns(t) {
		if squash(name) == header {
			return name
		}
	}
	return ""
}

// optionColumn returns the column that --map or --set names. One that belongs
// to another table is passed over, since a folder may hold files of several.
func (l *arrangement) optionColumn(flag, target string) string {
	elsewhere := slices.ContainsFunc(tables.Raw, func(t *warehouse.Table) bool { return inputColumn(t, target) != "" })
	name := l.column(target)
	if name == "" && !elsewhere {
		l.fault("%s %s: %s has no such column; %s", flag, target, l.table.Name, suggest.Hint(target, inputColumns(l.table)))
	}
	return name
}

func (l *arrangement) claimByName(s *format.Sheet, claimed map[int]bool) {
	for position, header := range s.Header {
		name := l.column(header)
		earlier, taken := l.sources[name]
		switch {
		case claimed[position] || squash(header) == "":
		case taken && !claimed[earlier] && l.table == tables.Users && name == tables.OptOut:
			l.moreOptOuts = append(l.moreOptOuts, position)
		case taken && !claimed[earlier]:
			l.fault("the columns %q and %q are both %s; remove one", s.Header[earlier], header, name)
		case name != "" && !taken:
			l.sources[name] = position
		case l.export.table == nil:
			l.ignored = append(l.ignored, strings.TrimSpace(header))
		}
	}
}

func (l *arrangement) checkRequired(s *format.Sheet) {
	for _, name := range requiredColumns(l.table) {
		// A file of deletions needs only their keys.
		if l.has(name) || l.has(deletedColumn) && !slices.Contains(l.table.Key, name) {
			continue
		}
		advice := fmt.Sprintf("pass --map %s=COLUMN or --set %s=VALUE", name, name)
		if name == tables.SSOID && (l.export.table != nil || s.Exported) {
			l.fault("this export does not say whose it is; pass --set ssoid=ID")
		} else {
			l.fault("%s needs the column %s, and the header has %s; %s", l.table.Name, name, brief(strings.Join(s.Header, ", "), 200), advice)
		}
	}
}

func (r ReadOptions) fit(s *format.Sheet) format.Fit {
	if name := r.declaredFor(s); name != "" {
		return r.declaredFit(name, s)
	}
	l, err := r.layOut(s)
	if err != nil {
		return format.Fit{}
	}
	f := format.Fit{}
	for _, name := range inputColumns(l.table) {
		if _, found := l.sources[name]; found {
			f.Known++
		}
	}
	f.Complete = len(l.faults) == 0 && f.Known > 0
	return f
}

// brief shortens text for a message, and quotes it.
func brief(text string, most int) string {
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return fmt.Sprintf("%q", text)
}
