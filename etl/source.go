package etl

import (
	"time"

	"healthctl/etl/format"
)

// source is one file to load, which can be read any number of times.
type source struct {
	format.File
	// argument is what it was found under, and relative its path below that.
	argument argument
	relative string
	// location is the absolute path of the file on disk, or "-" for standard input and pipes.
	location string
	// modified is the time of the file on disk, and packed the time that an archive gives for its member.
	modified, packed time.Time
	// outright says that it was named itself, and not found in a folder or an archive.
	outright bool
	// fault is why it cannot be read, if that is known already.
	fault error
}
