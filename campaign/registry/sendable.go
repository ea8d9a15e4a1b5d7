package registry

import (
	"errors"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/internal/config"
	"healthctl/rules/audience"
	"healthctl/rules/template"
)

// ErrNoProviders stops a process without providers from using up occurrences that are meant to be sent for real.
var ErrNoProviders = errors.New("this outbox has been used with providers, and these settings have none; " +
	"what is due is left to a process that has them")

// UnfitError says that a stored rule needs a field or a provider that is no longer there.
type UnfitError struct{ Cause error }

func (e UnfitError) Error() string { return e.Cause.Error() }

func (e UnfitError) Unwrap() error { return e.Cause }

// Capabilities are the settings that decide which messages this process can send.
type Capabilities struct {
	Providers config.Named[config.Provider]
	// PublicURLSet says that the operator has chosen the address at which links are served.
	PublicURLSet bool
}

// Rehearsal reports whether messages only go to a file, since no provider is set.
func (c Capabilities) Rehearsal() bool { return len(c.Providers) == 0 }

// CheckLinks fails if messages may not hold links.
func (c Capabilities) CheckLinks() error {
	if c.Rehearsal() || c.PublicURLSet {
		return nil
	}
	return delivery.ErrNoPublicURL
}

// CheckSendable fails for a rule that is not complete, or whose messages cannot be sent.
func (c Capabilities) CheckSendable(r *audience.Rule) error {
	if r.ID == delivery.Weekly {
		return &audience.Error{Path: "batchId", Message: `"weekly" is the weekly push; choose another`}
	}
	for _, p := range r.Pushes {
		err := delivery.CheckProvider(c.Providers, p.Type, p.Channel)
		if err == nil && slices.ContainsFunc(p.Variables(), isLink) {
			err = c.CheckLinks()
		}
		if err != nil {
			return &audience.Error{Path: p.Path, Message: err.Error()}
		}
	}
	return r.Complete()
}

func isLink(v template.Variable) bool { return v.Scope == template.Link }
