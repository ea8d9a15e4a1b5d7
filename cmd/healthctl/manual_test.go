package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"healthctl/internal/testserver"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// A file is a block whose opening line gives its name.
	fileBlock = regexp.MustCompile("(?s)```\\w+ title=\"([^\"]+)\"\n(.*?)```")
)

// TestTheManual runs each page's console blocks in a folder of its own. Every
// line shown after a command must be in its output; "…" stands for any text.
// A server that a page starts gets a free port in place of the usual one.
func TestTheManual(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, err := os.ReadFile(page)
			must(t, err)
			dir, address := t.TempDir(), usualAddress
			for _, file := range fileBlock.FindAllStringSubmatch(string(text), -1) {
				must(t, os.WriteFile(filepath.Join(dir, file[1]), []byte(file[2]), 0o600))
			}
			for _, block := range consoleBlock.FindAllStringSubmatch(string(text), -1) {
				for _, step := range strings.Split("\n"+block[1], "\n$ ")[1:] {
					command, shown, _ := strings.Cut(strings.ReplaceAll(step, "\\\n", ""), "\n")
					if command == "healthctl serve &" {
						s := &served{
							t:       t,
							process: example(t, dir, address, "exec healthctl serve --listen 127.0.0.1:0"),
						}
						address = strings.TrimPrefix(s.start().url, "http://")
					} else {
						runExample(t, example(t, dir, address, command), shown)
					}
				}
			}
		})
	}
}

const usualAddress = "127.0.0.1:8080"

func example(t *testing.T, dir, address, command string) *exec.Cmd {
	if strings.Contains(command, "curl ") {
		testserver.Curl.Need(t)
	}
	shell := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c",
		strings.ReplaceAll(command, usualAddress, address))
	shell.Dir = dir
	shell.Env = append(os.Environ(), "HEALTHCTL_NOW=2026-12-28T12:00:00Z", "HEALTHCTL_PUBLIC_URL=http://"+address)
	return shell
}

func runExample(t *testing.T, shell *exec.Cmd, shown string) {
	t.Helper()
	command := shell.Args[len(shell.Args)-1]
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
