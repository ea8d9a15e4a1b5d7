package console

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"healthctl/internal/store"
	"healthctl/rules/audience"
)

// note is what operators call a field, and what they say it means.
type note struct {
	Label       string `json:"label,omitempty"`
	Description string `json:"description,omitempty"`
}

// notes are keyed by a relation, "/" and a field's name.
type notes map[string]note

var notesKey = store.RecordKey{Group: "console", Name: "fields"}

func (c *console) notes(r request) (notes, error) {
	all, err := store.Setting[notes](r.Context(), c.Store, notesKey)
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

var relationTitles = map[audience.Relation]string{
	audience.Users:  "About users",
	audience.Events: "About events",
	audience.Week:   "From last week’s report",
}

// inPageOrder returns users and events first, then the declared tables, and the week's report last.
func inPageOrder(relations []audience.Relation) []audience.Relation {
	ordered := []audience.Relation{audience.Users, audience.Events}
	for _, relation := range relations {
		if _, builtIn := relationTitles[relation]; !builtIn {
			ordered = append(ordered, relation)
		}
	}
	return append(ordered, audience.Week)
}

func (c *console) fields(r request) error {
	vocabulary, vocabularyErr := c.Campaigns.Vocabulary(r.Context())
	all, err := c.notes(r)
	if err := cmp.Or(vocabularyErr, err); err != nil {
		return err
	}
	var tables []fieldTable
	for _, relation := range inPageOrder(slices.Sorted(maps.Keys(vocabulary.Fields))) {
		name, _ := relation.Table()
		t := fieldTable{Title: cmp.Or(relationTitles[relation], "The table "+name)}
		for _, column := range vocabulary.Fields[relation] {
			key := string(relation) + "/" + column.Name
			t.Fields = append(t.Fields, describedField{column, key, all[key]})
		}
		tables = append(tables, t)
	}
	return c.show(r, http.StatusOK, view{Page: "fields", Title: "Fields", Tab: "fields", Data: tables})
}

func (c *console) saveFields(r request) error {
	if err := r.ParseForm(); err != nil {
		return err
	}
	keys := r.PostForm["key"]
	labels := r.PostForm["label"]
	descriptions := r.PostForm["description"]
	if len(labels) != len(keys) || len(descriptions) != len(keys) {
		return errors.New("each field needs a key, a label and a description")
	}
	_, err := store.EditSetting(r.Context(), c.Store, notesKey, func(all *notes) error {
		if *all == nil {
			*all = notes{}
		}
		for i, key := range keys {
			n := note{Label: strings.TrimSpace(labels[i]), Description: strings.TrimSpace(descriptions[i])}
			if n == (note{}) {
				delete(*all, key)
			} else {
				(*all)[key] = n
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.Campaigns.Log(r.Context(), r.operator, "saved", "field descriptions"); err != nil {
		return err
	}
	return r.redirect("fields")
}
