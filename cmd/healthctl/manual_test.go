package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// A file is a block whose opening line gives its name.
	fileBlock = regexp.MustCompile("(?s)```\\w+ title=\"([^\"]+)\"\n(.*?)```")
)

// TestTheManual runs each page's console blocks in a folder of its own. Every
// line shown after a command must be in its output; "…" stands for any text.
func TestTheManual(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, err := os.ReadFile(page)
			must(t, err)
			dir := t.TempDir()
			for _, file := range fileBlock.FindAllStringSubmatch(string(text), -1) {
				must(t, os.WriteFile(filepath.Join(dir, file[1]), []byte(file[2]), 0o600))
			}
			for _, block := range consoleBlock.FindAllStringSubmatch(string(text), -1) {
				for _, step := range strings.Split("\n"+block[1], "\n$ ")[1:] {
					command, shown, _ := strings.Cut(strings.ReplaceAll(step, "\\\n", ""), "\n")
					runExample(t, dir, command, shown)
				}
			}
		})
	}
}

func runExample(t *testing.T, dir, command, shown string) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", command)
	shell.Dir, shell.Env = dir, append(os.Environ(), "HEALTHCTL_NOW=2026-12-28T12:00:00Z")
	output, err := shell.CombinedOutput()
	if code := exitStatus(err); code != exitDone && code != exitRejected && !strings.Contains(shown, "healthctl: ") {
		t.Fatalf("$ %s\nexited with %d:\n%s", command, code, output)
	}
	for line := range strings.Lines(shown) {
		if !regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), "…", ".*")).Match(output) {
			t.Errorf("$ %s\ndoes not show %q, but:\n%s", command, line, output)
		}
	}
}
