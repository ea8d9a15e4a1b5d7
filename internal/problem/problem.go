// Package problem describes something that keeps a job from doing its work.
// Each job reports its own problems, and the status package gathers them into
// the one list that every check shows.
//
// It imports nothing from this project.
package problem

// Area is the part of the product that a problem belongs to.
type Area string

// The areas.
const (
	Settings  Area = "settings"
	Warehouse Area = "warehouse"
	Store     Area = "store"
	Cache     Area = "cache"
	Engine    Area = "engine"
	Job       Area = "job"
	Ingest    Area = "ingest"
	Retention Area = "retention"
	Erasure   Area = "erasure"
	Source    Area = "source"
	Rollup    Area = "rollup"
	Sink      Area = "sink"
	Outbox    Area = "outbox"
	Campaign  Area = "campaign"
	Provider  Area = "provider"
)

// Problem is one thing that is wrong now, and how to mend it.
type Problem struct {
	Area Area `json:"area"`
	// Name says which job, source, rollup, campaign or provider it is. It is empty where the area has only one.
	Name string `json:"name,omitempty"`
	// Cause says what is wrong, as an error message would.
	Cause string `json:"cause"`
	// Remedy says what to do, in whole sentences. It is never empty.
	Remedy string `json:"remedy"`
}

// Subject returns the area and the name, such as "rollup ads".
func (p Problem) Subject() string {
	if p.Name == "" {
		return string(p.Area)
	}
	return string(p.Area) + " " + p.Name
}
