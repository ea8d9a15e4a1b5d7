package main

import (
	"cmp"
	"context"

	"healthctl/warehouse"
)

// chooseZone decides the command's time zone, and whether the warehouse remembers it.
//
// The warehouse's zone is that of the settings file, or else the first that was
// chosen. It decides when every week ends, so a flag does not change it in passing.
func (a *app) chooseZone(ctx context.Context, w *warehouse.Warehouse) error {
	remembered, err := w.Zone(ctx)
	if err != nil {
		return err
	}
	given := a.Zone
	own := cmp.Or(a.FileZone, remembered, given)
	a.Zone = cmp.Or(given, own)
	if own == nil || a.permission == reads || a.permission == checks {
		return nil
	}
	switch differs := a.Zone.String() != own.String(); {
	case !differs, a.command == "ingest":
	case a.FileZone != nil:
		return usage("the settings file says `timezone: %s`, and this command was given %s; "+
			"leave --timezone out, or change the file and run `healthctl init`", own, given)
	case a.command == "init":
		own = given
	default:
		return usage("the warehouse is on %s time, and this command was given %s; "+
			"leave --timezone out, or change the zone with `healthctl init --timezone %[2]s`", own, given)
	}
	if a.permission == rehearses {
		return nil
	}
	return w.RememberZone(ctx, own)
}
