package etl

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"healthctl/etl/format"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Standard input, as an argument and in messages.
const (
	stdinPath = "-"
	stdinName = "standard input"
)

// CheckPaths reports the first path that does not exist.
func CheckPaths(paths []string) error {
	for _, p := range paths {
		if _, err := os.Stat(p); p != stdinPath && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: no such file or folder", p)
		}
	}
	return nil
}

// argument is a path that an ingest was given.
type argument struct {
	path string
	// location is the absolute path, or "-" for standard input and pipes.
	location string
	isFolder bool
}

func argumentsOf(paths []string) ([]argument, error) {
	arguments := make([]argument, len(paths))
	for i, p := range paths {
		arguments[i] = argument{path: p, location: stdinPath}
		info, err := os.Stat(p)
		if p == stdinPath || err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 {
			continue
		}
		arguments[i].isFolder = err == nil && info.IsDir()
		if arguments[i].location, err = filepath.Abs(p); err != nil {
			return nil, err
		}
	}
	return arguments, nil
}

// folder returns the location of a folder, and "" for any other argument.
func (a argument) folder() string {
	if a.isFolder {
		return a.location
	}
	return ""
}

// sources returns the files of an argument, with those in its folders and archives, in the order in which they load.
func (a argument) sources(o Options, scratch *warehouse.Scratch) ([]source, error) {
	s := source{File: format.File{Name: a.path, Path: a.path}, location: a.location, argument: a, outright: true}
	var err error
	switch {
	case a.path == stdinPath:
		s.Name = stdinName
		s.Path, err = format.Spool(o.Stdin, scratch)
	case a.location == stdinPath:
		s.Path, err = s.Spool(scratch)
	case !a.isFolder:
		s.relative = filepath.Base(a.path)
	}
	if err != nil {
		return nil, err
	}
	sources := s.expand(o.ReadOptions, nil)
	sortNaturally(sources)
	return sources, nil
}

// readsByExtension reports whether a file that was found in a folder or an archive is worth opening.
// Only logs of events are rotated: users.csv.1 is more likely an old copy.
func (r ReadOptions) readsByExtension(name string) bool {
	if format.HasKnownExtension(name) {
		return true
	}
	_, rotation := splitRotation(name)
	return rotation != "" && r.tableHint(name) == tables.Events.Name
}

// expand returns the files in s. within lists the folders above it, since links can form a ring.
func (s source) expand(r ReadOptions, within []fs.FileInfo) []source {
	info, err := os.Stat(s.Path)
	switch {
	case err != nil:
		s.fault = err
	case info.IsDir() && slices.ContainsFunc(within, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		return nil
	case info.IsDir():
		return s.expandFolder(r, append(within, info))
	case !s.outright && (!info.Mode().IsRegular() || !r.readsByExtension(s.Name)):
		s.fault = format.ErrNoTable
	default:
		s.Size, s.modified = info.Size(), info.ModTime()
		return s.expandZip(r)
	}
	return []source{s}
}

func (s source) expandFolder(r ReadOptions, within []fs.FileInfo) []source {
	entries, err := os.ReadDir(s.Path)
	if err != nil {
		s.fault = err
		return []source{s}
	}
	var sources []source
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		p := filepath.Join(s.Path, entry.Name())
		child := source{
			File: format.File{Name: p, Path: p}, argument: s.argument,
			location: filepath.Join(s.location, entry.Name()), relative: path.Join(s.relative, entry.Name()),
		}
		sources = append(sources, child.expand(r, within)...)
	}
	return sources
}

// hidden is true of the files that systems and spreadsheets leave beside real ones.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || name == "__MACOSX"
}

// expandZip returns the members of s if it is a zip archive, and otherwise s itself.
func (s source) expandZip(r ReadOptions) []source {
	if head, _ := s.Head(); !bytes.HasPrefix(head, format.ZipMagic) {
		return []source{s}
	}
	archive, err := s.OpenZip()
	if err != nil {
		s.fault = err
		return []source{s}
	}
	defer archive.Close()
	var members []source
	for _, f := range archive.File {
		if f.Name == "xl/workbook.xml" {
			return []source{s}
		}
		if f.FileInfo().IsDir() || slices.ContainsFunc(strings.Split(path.Clean(f.Name), "/"), hidden) {
			continue
		}
		member := s.memberOf(f)
		if !r.readsByExtension(f.Name) {
			member.fault = format.ErrNoTable
		}
		members = append(members, member)
	}
	if len(members) == 1 {
		members[0].outright = s.outright
	}
	return members
}

func (s source) memberOf(f *zip.File) source {
	member := s
	member.Name, member.relative = s.Name+"/"+f.Name, path.Join(s.relative, f.Name)
	if s.outright {
		// An archive that was named is the argument, as a folder would be.
		member.relative = path.Clean(f.Name)
	}
	member.Member, member.Size, member.outright = f.Name, int64(f.UncompressedSize64), false
	member.packed = f.Modified
	// The zip package labels a clock without a zone as UTC. Archivers write their local one.
	if t := f.Modified; t.Location() == time.UTC {
		member.packed = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local)
	}
	return member
}
