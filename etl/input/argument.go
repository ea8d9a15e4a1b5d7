package input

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
)

// Standard input, as an argument and in messages.
const (
	StdinPath = "-"
	StdinName = "standard input"
)

// CheckPaths reports the first path that does not exist.
func CheckPaths(paths []string) error {
	for _, p := range paths {
		if _, err := os.Stat(p); p != StdinPath && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: no such file or folder", p)
		}
	}
	return nil
}

// argument is a path that an ingest was given.
type Argument struct {
	Path string
	// location is the absolute path, or "-" for standard input and pipes.
	Location string
	IsFolder bool
}

func Arguments(paths []string) ([]Argument, error) {
	arguments := make([]Argument, len(paths))
	for i, p := range paths {
		arguments[i] = Argument{Path: p, Location: StdinPath}
		info, err := os.Stat(p)
		if p == StdinPath || err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 {
			continue
		}
		arguments[i].IsFolder = err == nil && info.IsDir()
		if arguments[i].Location, err = filepath.Abs(p); err != nil {
			return nil, err
		}
	}
	return arguments, nil
}

// folder returns the location of a folder, and "" for any other argument.
func (a Argument) Folder() string {
	if a.IsFolder {
		return a.Location
	}
	return ""
}

// sources returns the files of an argument, with those in its folders and archives, in the order in which they load.
func (a Argument) Files(o Options) ([]File, error) {
	s := File{File: format.File{Name: a.Path, Path: a.Path}, Location: a.Location, Argument: a, Explicit: true}
	var err error
	switch {
	case a.Path == StdinPath:
		s.Name = StdinName
		s.Path, err = format.Spool(o.Stdin, o.Scratch)
	case a.Location == StdinPath:
		s.Path, err = s.Spool(o.Scratch)
	case !a.IsFolder:
		s.Relative = filepath.Base(a.Path)
	}
	if err != nil {
		return nil, err
	}
	sources := s.expand(o, nil)
	sortNaturally(sources)
	return sources, nil
}

// readsByExtension reports whether a file that was found in a folder or an archive is worth opening.
// Only logs of events are rotated: users.csv.1 is more likely an old copy.
func (o Options) readsByExtension(name string) bool {
	if format.HasKnownExtension(name) {
		return true
	}
	_, rotation := splitRotation(name)
	return rotation != "" && o.HoldsEvents(name)
}

// expand returns the files in s. within lists the folders above it, since links can form a ring.
func (s File) expand(o Options, within []fs.FileInfo) []File {
	info, err := os.Stat(s.Path)
	switch {
	case err != nil:
		s.Fault = err
	case info.IsDir() && slices.ContainsFunc(within, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		return nil
	case info.IsDir():
		return s.expandFolder(o, append(within, info))
	case !s.Explicit && (!info.Mode().IsRegular() || !o.readsByExtension(s.Name)):
		s.Fault = format.ErrNoTable
	default:
		s.Size, s.Modified = info.Size(), info.ModTime()
		return s.expandZip(o)
	}
	return []File{s}
}

func (s File) expandFolder(o Options, within []fs.FileInfo) []File {
	entries, err := os.ReadDir(s.Path)
	if err != nil {
		s.Fault = err
		return []File{s}
	}
	var sources []File
	for _, entry := range entries {
		if IsHidden(entry.Name()) {
			continue
		}
		p := filepath.Join(s.Path, entry.Name())
		child := File{
			File: format.File{Name: p, Path: p}, Argument: s.Argument,
			Location: filepath.Join(s.Location, entry.Name()), Relative: path.Join(s.Relative, entry.Name()),
		}
		sources = append(sources, child.expand(o, within)...)
	}
	return sources
}

// hidden is true of the files that systems and spreadsheets leave beside real ones.
func IsHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || name == "__MACOSX"
}

// expandZip returns the members of s if it is a zip archive, and otherwise s itself.
func (s File) expandZip(o Options) []File {
	if head, _ := s.Head(); !bytes.HasPrefix(head, format.ZipMagic) {
		return []File{s}
	}
	archive, err := s.OpenZip()
	if err != nil {
		s.Fault = err
		return []File{s}
	}
	defer archive.Close()
	var members []File
	for _, f := range archive.File {
		if f.Name == "xl/workbook.xml" {
			return []File{s}
		}
		if f.FileInfo().IsDir() || slices.ContainsFunc(strings.Split(path.Clean(f.Name), "/"), IsHidden) {
			continue
		}
		member := s.memberOf(f)
		if !o.readsByExtension(f.Name) {
			member.Fault = format.ErrNoTable
		}
		members = append(members, member)
	}
	if len(members) == 1 {
		members[0].Explicit = s.Explicit
	}
	return members
}

func (s File) memberOf(f *zip.File) File {
	member := s
	member.Name, member.Relative = s.Name+"/"+f.Name, path.Join(s.Relative, f.Name)
	if s.Explicit {
		// An archive that was named is the argument, as a folder would be.
		member.Relative = path.Clean(f.Name)
	}
	member.Member, member.Size, member.Explicit = f.Name, int64(f.UncompressedSize64), false
	member.Packed = f.Modified
	// The zip package labels a clock without a zone as UTC. Archivers write their local one.
	if t := f.Modified; t.Location() == time.UTC {
		member.Packed = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local)
	}
	return member
}
