package change

// Refusal is a permanent error: trying again will not help, so sync stops.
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
