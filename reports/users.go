package reports

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/rules"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// userValues returns the values that some users have in a column, each once.
func userValues(
	ctx context.Context, w *warehouse.Warehouse, column string, users warehouse.Region,
) (values []string, err error) {
	s, err := w.Snapshot(ctx, tables.Users)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if len(s.Files(tables.Users, users)) == 0 {
		return nil, nil
	}
	e, err := w.Engine()
	if err != nil {
		return nil, err
	}
	rows := s.Rows(tables.Users, users)
	query := fmt.Sprintf("SELECT DISTINCT %[1]s FROM (%[2]s) WHERE %[1]s IS NOT NULL", column, rows)
	return engine.Column[string](ctx, e, query)
}

// Zones returns the zones that users have, by name.
func Zones(ctx context.Context, w *warehouse.Warehouse) (map[string]*time.Location, error) {
	names, err := userValues(ctx, w, "timezone", warehouse.Region{})
	zones := map[string]*time.Location{}
	for _, name := range names {
		if err == nil {
			zones[name], err = calendar.LoadZone(name)
		}
	}
	return zones, err
}

// LanguageOf returns a user's language; empty if they have no locale.
func LanguageOf(ctx context.Context, w *warehouse.Warehouse, ssoid string) (string, error) {
	locales, err := userValues(ctx, w, "locale", warehouse.Region{From: ssoid, Before: ssoid + "\x01"})
	return rules.Language(strings.Join(locales, "")), err
}
