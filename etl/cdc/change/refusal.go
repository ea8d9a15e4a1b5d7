package change

import "errors"

// Refusal is an error that lasts until somebody mends its cause, so that trying again at once will not help.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Refuse marks an error as a Refusal. It returns nil for nil.
func Refuse(err error) error {
	if err == nil {
		return nil
	}
	return Refusal{err}
}

// IsRefusal reports whether an error has a Refusal in it.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[Refusal](err)
	return refused
}

// TableFault is an error that stops one table, and leaves the other tables of its source alone.
type TableFault struct {
	// Table is the name in the warehouse.
	Table string
	Err   error
}

func (f TableFault) Error() string { return f.Err.Error() }
func (f TableFault) Unwrap() error { return f.Err }

// Blame turns a Refusal into a fault of one table. It returns any other error as it is.
func Blame(table string, err error) error {
	if !IsRefusal(err) {
		return err
	}
	return TableFault{Table: table, Err: err}
}
