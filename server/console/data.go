package console

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"healthctl/campaign"
	"healthctl/etl"
	"healthctl/internal/config"
	"healthctl/internal/store"
	"healthctl/ops/status"
	"healthctl/rules/audience"
)

// note is what operators call a field, and what they say it means.
type note struct {
	Label       string `json:"label,omitempty"`
	Description string `json:"description,omitempty"`
}

// notes are keyed by a relation, "/" and a field's name.
type notes map[string]note

var notesLabel = store.RecordKey{Group: "console", Name: "fields"}

func (c *console) notes(r request) (notes, error) {
	all, err := store.Setting[notes](r.Context(), c.Store, notesLabel)
	if all == nil {
		all = notes{}
	}
	return all, err
}

type fieldTable struct {
	Title  string
	Fields []describedField
}

type describedField struct {
	audience.Column
	Key  string
	Note note
}

func (c *console) fields(r request) error {
	vocabulary, vocabularyErr := c.Vocabulary(r.Context())
	all, err := c.notes(r)
	if err := cmp.Or(vocabularyErr, err); err != nil {
		return err
	}
	titles := map[audience.Relation]string{audience.Users: "About users", audience.Events: "About events", audience.Week: "From last week’s report"}
	relations := slices.DeleteFunc(slices.Sorted(maps.Keys(vocabulary.Fields)), func(r audience.Relation) bool { return titles[r] != "" })
	var tables []fieldTable
	for _, relation := range slices.Concat([]audience.Relation{audience.Users, audience.Events}, relations, []audience.Relation{audience.Week}) {
		name, _ := relation.Table()
		t := fieldTable{Title: cmp.Or(titles[relation], "The table "+name)}
		for _, column := range vocabulary.Fields[relation] {
			key := string(relation) + "/" + column.Name
			t.Fields = append(t.Fields, describedField{column, key, all[key]})
		}
		tables = append(tables, t)
	}
	return show(c, r, http.StatusOK, "fields", view[[]fieldTable]{Title: "Fields", Tab: "fields", Data: tables})
}

func (c *console) saveFields(r request) error {
	if err := r.ParseForm(); err != nil {
		return err
	}
	keys, labels, descriptions := r.PostForm["key"], r.PostForm["label"], r.PostForm["description"]
	if len(labels) != len(keys) || len(descriptions) != len(keys) {
		return errors.New("each field needs a key, a label and a description")
	}
	if _, err := store.EditSetting(r.Context(), c.Store, notesLabel, func(all *notes) error {
		if *all == nil {
			*all = notes{}
		}
		for i, key := range keys {
			if (*all)[key] = (note{strings.TrimSpace(labels[i]), strings.TrimSpace(descriptions[i])}); (*all)[key] == (note{}) {
				delete(*all, key)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if err := c.Log(r.Context(), r.by, "saved", "field descriptions"); err != nil {
		return err
	}
	return r.redirect("fields")
}

// mapping is a declared table, with how its source is doing.
type mapping struct {
	Name string
	config.Table
	Kind   config.Kind
	Status *etl.SourceStatus
}

func (c *console) sources(r request) error {
	following, err := c.status.Following(r.Context(), "")
	if err != nil {
		return err
	}
	var mappings []mapping
	for _, t := range c.Tables {
		source, _ := c.Sources.Get(t.Value.Source)
		m := mapping{Name: t.Name, Table: t.Value, Kind: source.Kind()}
		if i := slices.IndexFunc(following.Sources, func(s etl.SourceStatus) bool { return s.Source == t.Value.Source }); i >= 0 {
			m.Status = &following.Sources[i]
		}
		mappings = append(mappings, m)
	}
	return show(c, r, http.StatusOK, "sources", view[[]mapping]{Title: "Sources", Tab: "sources", Data: mappings})
}

func (c *console) showStatus(r request) error {
	s, err := c.status.Read(r.Context())
	if err != nil {
		return err
	}
	return show(c, r, http.StatusOK, "status", view[status.Status]{Title: "Status", Tab: "status", Data: s})
}

func (c *console) log(r request) error {
	changes, err := c.Changes(r.Context(), 500)
	if err != nil {
		return err
	}
	return show(c, r, http.StatusOK, "log", view[[]campaign.Change]{Title: "Changes", Tab: "log", Data: changes})
}
