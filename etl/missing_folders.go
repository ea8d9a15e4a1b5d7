package etl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"healthctl/etl/history"
	"healthctl/internal/problem"
	"healthctl/warehouse"
)

// The states about folders. Each name is a prefix followed by a hash of the absolute path.
const (
	// knownFolderPrefix says that an ingest has found the folder. That tells a vanished one from a mistyped one.
	knownFolderPrefix = "receipts/folder/"
	// missingFolderPrefix holds a missingFolder.
	missingFolderPrefix = warehouse.PersonalPrefix + "missing-folder/"
)

// missingFolderLife is longer than a week, so that a weekly cron line keeps the problem in the status.
const missingFolderLife = 8 * 24 * time.Hour

// missingFolder is a known folder that an ingest did not find.
type missingFolder struct {
	Folder string    `json:"folder"`
	Tried  time.Time `json:"tried"`
}

func (m missingFolder) expired(now time.Time) bool { return now.Sub(m.Tried) >= missingFolderLife }

// NoteMissingFolders records a problem for each path that was loaded as a folder, and does not exist now.
func NoteMissingFolders(ctx context.Context, w *warehouse.Warehouse, paths []string) error {
	for _, p := range paths {
		if _, err := os.Stat(p); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		folder, err := filepath.Abs(p)
		if err != nil {
			return err
		}
		var known bool
		if err := w.State(ctx, knownFolderPrefix+history.HashTexts(w.ID(), folder), &known); err != nil {
			return err
		}
		if !known {
			continue
		}
		missing := missingFolder{Folder: folder, Tried: w.Now()}
		if err := w.Note(ctx, missingFolderPrefix+history.HashTexts(w.ID(), folder), missing); err != nil {
			return err
		}
	}
	return nil
}

// noteFolders makes this ingest's folders known, and ends the problems of those that are back and have loaded.
func (log *runLog) noteFolders(states warehouse.StateTx) error {
	for folder := range log.runs {
		if folder == "" {
			continue
		}
		if err := states.Set(knownFolderPrefix+history.HashTexts(log.w.ID(), folder), true); err != nil {
			return err
		}
	}
	return eachMissingFolder(states, func(name string, m missingFolder) error {
		run := log.runs[m.Folder]
		if run != nil && len(run.Failures) == 0 || m.expired(log.w.Now()) {
			return states.Delete(name)
		}
		return nil
	})
}

func eachMissingFolder(states warehouse.StateTx, visit func(name string, m missingFolder) error) error {
	names, err := states.Names(missingFolderPrefix)
	if err != nil {
		return err
	}
	for _, name := range names {
		var m missingFolder
		if err := states.Get(name, &m); err != nil {
			return err
		}
		if err := visit(name, m); err != nil {
			return err
		}
	}
	return nil
}

func (m missingFolder) problem() problem.Problem {
	return problem.Problem{
		Area: problem.Ingest, Name: m.Folder,
		Cause: fmt.Sprintf("the folder %s was loaded before, but an ingest did not find it", m.Folder),
		Remedy: fmt.Sprintf("Mount or restore it, and run `healthctl ingest %s` again. "+
			"If it is gone for good, this ends eight days after the last try.", m.Folder),
	}
}
