package rollup

import (
	"context"
	"errors"
	"time"

	"healthctl/warehouse"
)

// A process reads the settings once. Of two processes with different definitions of a rollup,
// the one that read them later is right, and the other leaves that rollup alone.

// processStart is when this process read its settings. It is real time, whatever the warehouse's clock says.
var processStart = time.Now()

// latestDefinition is the definition of the newest process that has run a rollup.
type latestDefinition struct {
	Digest string    `json:"digest"`
	Read   time.Time `json:"read"`
}

const latestDefinitionPrefix = "definition/"

func (r *Rollups) readLatestDefinition(ctx context.Context, rollup string) (latestDefinition, error) {
	var stored latestDefinition
	err := r.Warehouse.State(ctx, latestDefinitionPrefix+rollup, &stored)
	return stored, err
}

// outdatedName names a state that is true once a process has been outdated, and the lock that it holds meanwhile.
func outdatedName(rollup string) string { return "outdated rollup " + rollup }

var errOutdated = errors.New("its definition was changed after this process read the settings, " +
	"so this process leaves it alone; restart this process")

// outdated reports whether a newer process has run the rollup with another definition.
func (r *Rollups) outdated(ctx context.Context, d definition) (bool, error) {
	stored, err := r.readLatestDefinition(ctx, d.name)
	return stored.isNewer() && stored.Digest != digest(d.Rollup), err
}

// isNewer reports whether its process started after this one. A time in the future came from a wrong clock.
func (d latestDefinition) isNewer() bool {
	return d.Read.After(processStart) && !d.Read.After(time.Now())
}

// checkNotOutdated must come before anything is written for a rollup. The caller holds the rollup's lock.
func (r *Rollups) checkNotOutdated(ctx context.Context, d definition) error {
	outdated, err := r.outdated(ctx, d)
	if err != nil {
		return err
	}
	release := r.outdatedLocks[d.name]
	if !outdated {
		if release != nil {
			release()
			delete(r.outdatedLocks, d.name)
		}
		return nil
	}
	if release != nil {
		return errOutdated
	}
	// The lock ends with this process, and so does the problem that the status reports for it.
	release, err = r.Warehouse.TryLock(outdatedName(d.name))
	if errors.Is(err, warehouse.ErrBusy) {
		return errOutdated
	}
	if err != nil {
		return errors.Join(errOutdated, err)
	}
	if r.outdatedLocks == nil {
		r.outdatedLocks = map[string]warehouse.Unlock{}
	}
	r.outdatedLocks[d.name] = release
	return errors.Join(errOutdated, r.Warehouse.Note(ctx, outdatedName(d.name), true))
}

// recordDefinition records this process's definition, once that has been found to fit the tables.
func (r *Rollups) recordDefinition(ctx context.Context, d definition) error {
	stored, err := r.readLatestDefinition(ctx, d.name)
	if err != nil {
		return err
	}
	own := latestDefinition{Digest: digest(d.Rollup), Read: processStart}
	if stored.isNewer() || stored.Digest == own.Digest && stored.Read.Equal(own.Read) {
		return nil
	}
	return r.Warehouse.Note(ctx, latestDefinitionPrefix+d.name, own)
}

// hasOutdatedProcess reports whether this process is outdated, or another is running that has stopped the rollup.
func (r *Rollups) hasOutdatedProcess(ctx context.Context, d definition) (bool, error) {
	if outdated, err := r.outdated(ctx, d); err != nil || outdated {
		return outdated, err
	}
	var ever bool
	if err := r.Warehouse.State(ctx, outdatedName(d.name), &ever); err != nil || !ever {
		return false, err
	}
	unlock, err := r.Warehouse.TryLock(outdatedName(d.name))
	if errors.Is(err, warehouse.ErrBusy) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	unlock()
	return false, nil
}
