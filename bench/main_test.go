package main

import (
	"slices"
	"testing"
)

func TestChoosingRows(t *testing.T) {
	chosen, err := choose("W4,C3,W1")
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, c := range chosen {
		ids = append(ids, c.id)
	}
	if want := []string{"W4", "C3-campaign", "C3-push", "W1"}; !slices.Equal(ids, want) {
		t.Errorf("got %v, want %v", ids, want)
	}
}

func TestAnUnknownRowIsRefused(t *testing.T) {
	if _, err := choose("W9,W99"); err == nil {
		t.Error("W99 was accepted")
	}
}
