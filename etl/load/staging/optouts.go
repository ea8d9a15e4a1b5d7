package staging

import "strings"

// OptOuts gives the value of opt_out for each user whose latest row in a load opts out.
// A load stores these even when it rejects their rows. The zero value is ready to use.
type OptOuts map[string]string

// Add notes that a user has opted out. It copies the texts, which may be parts of a reader's large buffer.
func (o *OptOuts) Add(ssoid, value string) {
	if *o == nil {
		*o = OptOuts{}
	}
	(*o)[strings.Clone(ssoid)] = strings.Clone(value)
}
