package rollup

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"healthctl/internal/config"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// levelRecord says whose a level's table is, and how it is computed. It outlives the level's
// place in the settings, since an erasure must recompute every table that is still stored.
type levelRecord struct {
	Rollup string `json:"rollup"`
	// Definition has this one level, and no sink.
	Definition config.Rollup `json:"definition"`
}

func levelState(table string) string { return "level/" + table }

func (r *Rollups) readLevelRecord(ctx context.Context, table string) (levelRecord, error) {
	var record levelRecord
	err := r.Warehouse.State(ctx, levelState(table), &record)
	return record, err
}

func (d definition) recordOf(level int) levelRecord {
	only := config.Rollup{From: d.From, Join: d.Join, Metrics: d.Metrics, Levels: d.Levels[level : level+1]}
	return levelRecord{Rollup: d.name, Definition: only}
}

// saveLevelRecords has the commit record the levels, unless they are recorded as they are.
func (v *view) saveLevelRecords() {
	if v.state.Recorded && v.computed() {
		return
	}
	for i, level := range v.levels {
		v.tx.SetState(levelState(level.Name), v.recordOf(i))
	}
	v.state.Recorded = true
}

// checkLevelRecords has everything recomputed if another rollup has since used the name of a level's table.
func (v *view) checkLevelRecords(ctx context.Context) error {
	for _, level := range v.levels {
		record, err := v.r.readLevelRecord(ctx, level.Name)
		if err != nil {
			return err
		}
		if record.Rollup != "" && record.Rollup != v.name {
			v.state.Signature = ""
		}
	}
	return nil
}

// isFormat1 reports whether the rollup was last computed without records of its levels.
func (s state) isFormat1() bool { return s.Signature != "" && !s.Recorded }

// format1Tables lists the stored levels that format 1 computed for a rollup.
func (r *Rollups) format1Tables(ctx context.Context, rollup string) (names []string, err error) {
	declared, err := tables.AllDeclared(ctx, r.Warehouse)
	if err != nil {
		return nil, err
	}
	for _, d := range declared {
		if len(d.Key) > 0 || !strings.HasPrefix(d.Name, rollup+"_") {
			continue
		}
		record, err := r.recordFor(ctx, d.Name)
		if err != nil {
			return nil, err
		}
		if record.Rollup == rollup {
			names = append(names, d.Name)
		}
	}
	return names, nil
}

// recordFor returns the record of a stored level. Format 1 has none, so the rollup is then found by the table's
// name and the definition is left empty: the rollup of the settings, or else the longest name that has been run.
func (r *Rollups) recordFor(ctx context.Context, table string) (levelRecord, error) {
	record, err := r.readLevelRecord(ctx, table)
	if err != nil || record.Rollup != "" {
		return record, err
	}
	for end := strings.LastIndex(table, "_"); end > 0; end = strings.LastIndex(table[:end], "_") {
		d := definition{name: table[:end]}
		var s state
		if err := r.Warehouse.State(ctx, d.job(), &s); err != nil {
			return record, err
		}
		d.Rollup, _ = r.Rollups.Get(d.name)
		if s.Signature != "" && (record.Rollup == "" || slices.Contains(d.levelTables(), table)) {
			record.Rollup = d.name
		}
	}
	return record, nil
}

// storedLevel is a level's table in the warehouse, whether or not the settings still have it.
type storedLevel struct {
	*tables.Declared
	// definition has no levels if it is not known.
	definition config.Rollup
}

// storedLevels returns the levels in the warehouse, by the name of their rollup.
func (r *Rollups) storedLevels(ctx context.Context) (map[string][]storedLevel, error) {
	declared, err := tables.AllDeclared(ctx, r.Warehouse)
	if err != nil {
		return nil, err
	}
	levels := map[string][]storedLevel{}
	for _, d := range declared {
		if len(d.Key) > 0 {
			continue
		}
		record, err := r.recordFor(ctx, d.Name)
		if err != nil {
			return nil, err
		}
		levels[record.Rollup] = append(levels[record.Rollup], storedLevel{d, record.Definition})
	}
	return levels, nil
}

// recordFormat1Levels records the levels that format 1 computed by the definition that the settings still have.
func (r *Rollups) recordFormat1Levels(ctx context.Context, d definition) (err error) {
	v, err := r.view(ctx, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	if !v.state.isFormat1() || !v.computed() {
		return nil
	}
	for i, level := range v.levels {
		v.tx.SetState(levelState(level.Name), v.recordOf(i))
	}
	return v.tx.Commit(ctx)
}

// readAll returns the JSON values whose names have a prefix.
func readAll[T any](ctx context.Context, w *warehouse.Warehouse, prefix string) (all []T, err error) {
	err = w.States(ctx, prefix, func(text []byte) error {
		var value T
		err := json.Unmarshal(text, &value)
		all = append(all, value)
		return err
	})
	return all, err
}
