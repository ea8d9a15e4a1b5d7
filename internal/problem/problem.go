// Package problem describes something that keeps a job from doing its work.
// Each job reports its own problems, and the status package gathers them into
// the one list that every check shows.
//
// It imports nothing from this project.
package problem

import "slices"

// Area is the part of the product that a problem belongs to.
type Area string

// The areas.
const (
	Settings  Area = "settings"
	Memory    Area = "memory"
	WeekRule  Area = "WeekRule"
	Disk      Area = "disk"
	Warehouse Area = "warehouse"
	Store     Area = "store"
	Cache     Area = "cache"
	Engine    Area = "engine"
	Source    Area = "source"
	Sink      Area = "sink"
	Provider  Area = "provider"
	Delivery  Area = "delivery"
	Ingest    Area = "ingest"
	Rollup    Area = "rollup"
	Retention Area = "retention"
	Erasure   Area = "erasure"
	Outbox    Area = "outbox"
	Campaign  Area = "campaign"
	Job       Area = "job"
)

// order puts causes before their effects.
var order = []Area{
	Settings, Memory, WeekRule, Disk, Warehouse, Store, Cache, Engine, Source, Sink, Provider, Delivery,
	Ingest, Rollup, Retention, Erasure, Outbox, Campaign, Job,
}

// Compare orders areas so that what the jobs depend on comes before the jobs.
func (a Area) Compare(other Area) int { return slices.Index(order, a) - slices.Index(order, other) }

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
