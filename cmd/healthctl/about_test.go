package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestTheChangelogBeginsWithThisVersion(t *testing.T) {
	changelog, err := os.ReadFile("../../CHANGELOG.md")
	must(t, err)
	_, first, _ := strings.Cut(string(changelog), "\n## ")
	if shown := strings.Fields(declare(t, "not even YAML: [").line("version"))[1]; !strings.HasPrefix(first,
		shown+"\n") {
		t.Errorf("the version is %s", shown)
	}
}

func TestBashCompletes(t *testing.T) {
	script := declare(t, "").line("completion", "bash")
	for typed, want := range map[string]string{
		"we": "weekly", "weekly p": "push", "--json weekly run --fo": "--force",
	} {
		out, err := exec.CommandContext(t.Context(), "bash", "-c",
			script+"\nCOMP_WORDS=(healthctl "+typed+"); "+
				"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _healthctl; echo ${COMPREPLY[@]}").
			CombinedOutput()
		if string(out) != want+"\n" {
			t.Errorf("%q completes to %q, %v", typed, out, err)
		}
	}
}
