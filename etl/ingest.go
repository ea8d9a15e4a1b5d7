// Package etl brings rows into the warehouse: it finds and reads files in the
// forms that people save them, checks every row, and commits each file whole.
//
// It imports the warehouse and internal, and no other job.
package etl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"healthctl/etl/format"
	"healthctl/etl/history"
	"healthctl/etl/input"
	"healthctl/etl/load"
	"healthctl/etl/load/builtin"
	"healthctl/internal/progress"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// ReadOptions says how files are to be understood.
type ReadOptions = load.ReadOptions

// EventWindow is how far apart two events with one id may lie and still be the same event.
const EventWindow = builtin.EventWindow

// Options control one ingest.
type Options struct {
	ReadOptions
	// Again loads files that were loaded before.
	Again bool
	// Zone is, for this load alone, the zone of users who have none; nil if none was chosen.
	Zone *time.Location
	// Retention is how many days of rows a table keeps, by its name.
	Retention map[string]int
	Stdin     io.Reader
	Progress  *progress.Display
}

// Status is what became of a file.
type Status string

// What can become of a file.
const (
	Loaded  Status = "loaded"
	Skipped Status = "skipped"
	Refused Status = "refused"
)

// Reject is a row that could not be loaded.
type Reject = load.Reject

// FileResult is what became of one file.
type FileResult struct {
	Path   string `json:"path"`
	Status Status `json:"status"`
	// Reason says why it was skipped or refused.
	Reason string `json:"reason,omitempty"`
	load.Result
}

// Summary is the result of an ingest.
type Summary struct {
	Rows     int64        `json:"rows"`
	Rejected int64        `json:"rejected"`
	Files    []FileResult `json:"files"`
}

// Ingest loads files, folders and archives; the path "-" is standard input.
// Each file commits whole or not at all. The error joins those of the refused
// files, and the summary is valid with it.
func Ingest(ctx context.Context, w *warehouse.Warehouse, paths []string, o Options) (summary Summary, err error) {
	summary.Files = []FileResult{}
	if err := o.Check(); err != nil {
		return summary, err
	}
	if err := input.CheckPaths(paths); err != nil {
		return summary, errors.Join(err, NoteMissingFolders(ctx, w, paths))
	}
	arguments, err := input.Arguments(paths)
	if err != nil {
		return summary, err
	}
	scratch, err := w.Scratch()
	if err != nil {
		return summary, err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	log, err := beginRunLog(ctx, w, scratch.Lease(), arguments)
	if err != nil {
		return summary, err
	}
	defer func() { err = errors.Join(err, log.end(ctx)) }()

	in := &ingest{w: w, options: o, scratch: scratch, loader: load.NewLoader(w, o.loadOptions())}
	sources, err := in.findSources(arguments)
	if err == nil {
		in.history, err = history.Open(ctx, w, o.historyOptions(), sources)
	}
	if err != nil {
		log.failAll(arguments, err)
		return summary, err
	}
	summary, err = in.loadAll(ctx, sources, log)
	return summary, errors.Join(err, in.history.Flush(context.WithoutCancel(ctx)))
}

// findSources returns the files of all arguments, in the order in which they load.
func (in *ingest) findSources(arguments []input.Argument) ([]input.File, error) {
	var users, others []input.File
	for _, a := range arguments {
		sources, err := a.Files(input.Options{Stdin: in.options.Stdin, Scratch: in.scratch, HoldsEvents: in.options.holdsEvents})
		if err != nil {
			return nil, err
		}
		for _, s := range sources {
			if isForUsers(s) {
				users = append(users, s)
			} else {
				others = append(others, s)
			}
		}
	}
	// Users go first, since their zones decide what other rows' times mean.
	return append(users, others...), nil
}

func isForUsers(s input.File) bool { return builtin.TableByFileName(s.Name) == tables.Users }

func (in *ingest) loadAll(ctx context.Context, sources []input.File, log *runLog) (Summary, error) {
	summary := Summary{Files: []FileResult{}}
	var failures []error
	for i, s := range sources {
		result, err := in.file(ctx, s)
		summary.Files = append(summary.Files, result)
		summary.Rows += result.Rows
		summary.Rejected += result.Rejected
		if ctx.Err() != nil {
			for _, left := range sources[i:] {
				a := left.Argument
				log.fail(a, a.Location, fmt.Errorf("the ingest of %s was interrupted", describePath(a.Path)))
			}
			return summary, context.Cause(ctx)
		}
		if err == nil {
			if !result.matchesNoTable() {
				log.succeed(s)
			}
			continue
		}
		failures = append(failures, err)
		log.fail(s.Argument, s.Location, err)
		if reason := reasonToStop(err, isForUsers(s)); reason != "" && i+1 < len(sources) {
			for _, left := range sources[i+1:] {
				log.fail(left.Argument, s.Location, err)
			}
			failures = append(failures, errors.New("the remaining files were not loaded, "+reason))
			return summary, errors.Join(failures...)
		}
	}
	for _, s := range unmatchedArguments(sources, summary.Files) {
		err := fmt.Errorf("%s: every file in it, such as %s, %w; %s",
			s.Argument.Path, s.Relative, format.ErrNoTable, in.options.NoTableAdvice())
		failures = append(failures, err)
		log.fail(s.Argument, s.Location, err)
	}
	return summary, errors.Join(failures...)
}

func (r FileResult) matchesNoTable() bool {
	return r.Status == Skipped && r.Reason == format.ErrNoTable.Error()
}

// unmatchedArguments returns the first file of each folder or archive in which no file is for a table.
func unmatchedArguments(sources []input.File, results []FileResult) []input.File {
	passed := map[input.Argument]bool{}
	for i, s := range sources {
		if !results[i].matchesNoTable() {
			passed[s.Argument] = true
		}
	}
	var first []input.File
	for _, s := range sources {
		if !passed[s.Argument] {
			first = append(first, s)
			passed[s.Argument] = true
		}
	}
	return first
}

// stored marks an error, if there is one, as the warehouse's.
func stored(err error) error {
	if err == nil {
		return nil
	}
	return format.StorageError{Err: err}
}

// reasonToStop says why no later file may load after a file's error, if that is so.
func reasonToStop(err error, ofUsers bool) string {
	if _, failed := errors.AsType[format.StorageError](err); failed {
		return "so that they keep their order when the same command is run again"
	}
	if err != nil && ofUsers {
		return "since their times depend on the users' zones"
	}
	return ""
}

// ingest is the state that one call's files share.
type ingest struct {
	w       *warehouse.Warehouse
	options Options
	scratch *warehouse.Scratch
	loader  *load.Loader
	history *history.History
}

func (in *ingest) file(ctx context.Context, s input.File) (FileResult, error) {
	result, written, err := in.load(ctx, s)
	result.Path = s.Name
	switch {
	case errors.Is(err, history.ErrLoadedBefore):
		return FileResult{Path: s.Name, Status: Skipped, Reason: err.Error()}, nil
	case errors.Is(err, format.ErrNoTable) && !s.Explicit:
		return FileResult{Path: s.Name, Status: Skipped, Reason: format.ErrNoTable.Error()}, nil
	case err != nil:
		err = format.Locate(s.Name, err)
		return FileResult{Path: s.Name, Status: Refused, Reason: err.Error(), Result: load.Result{FirstRejects: result.FirstRejects}}, err
	}
	result.Status = Loaded
	if slices.Contains(written, tables.Users) {
		in.loader.ForgetZones()
	}
	if err := in.w.Compact(ctx, written...); err != nil {
		return result, fmt.Errorf("%s is loaded, but tidying up after it failed: %w", s.Name, err)
	}
	return result, nil
}
