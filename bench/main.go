// Command bench times healthctl beside its baselines, and prints each ratio
// with its target. Every figure is a median, and every baseline's result is
// checked against ours.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"healthctl/internal/layout"
)

// sizes divide the input.
var sizes = map[string]int{"full": 1, "quick": 10}

func main() {
	work := run
	if len(os.Args) == 2 && os.Args[1] == duckDBCommand {
		work = runScript
	}
	if err := work(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	b := &bench{prepared: map[string]bool{}}
	flag.IntVar(&b.users, "users", 300_000, "users in a week")
	flag.IntVar(&b.channels, "channels", 6_000_000, "rows in a day of the followed table")
	flag.IntVar(&b.runs, "runs", 3, "runs of which each figure is the median")
	flag.IntVar(&b.seed, "seed", 1, "seed of the generated people")
	flag.StringVar(&b.binary, "healthctl", "bin/healthctl", "the binary to time")
	only := flag.String("rows", "", "the rows to measure, such as W2,I1 (default: all)")
	keep := flag.String("dir", "", "keep the input in this folder, and reuse what is there")
	size := flag.String("size", "full", "full, or quick for a tenth of the users and channels")
	flag.Parse()
	if sizes[*size] == 0 {
		return fmt.Errorf("-size is full or quick, not %q", *size)
	}
	b.users /= sizes[*size]
	b.channels /= sizes[*size]
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.ctx = ctx
	b.dir = *keep
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", "healthctl-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
	}
	if err := os.MkdirAll(b.dir, 0o750); err != nil {
		return err
	}
	for _, path := range []*string{&b.binary, &b.dir} {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, b.close()) }()
	return b.compare(*only)
}

// compare measures the comparisons in a list such as "W2,I1", or all without one, and prints their table.
func (b *bench) compare(only string) error {
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	table := [][]string{{"", "ours / baseline", "ours", "baseline", "ratio", "target", "our peak"}}
	for _, c := range chosen {
		ours, theirs, err := c.measure(b)
		if err != nil {
			return fmt.Errorf("%s: %w", c.id, err)
		}
		table = append(table, c.report(ours, theirs))
		fmt.Fprintln(os.Stderr, strings.Join(table[len(table)-1], "  "))
	}
	fmt.Printf("%s users, %s channels, median of %d\n",
		layout.Number(int64(b.users)), layout.Number(int64(b.channels)), b.runs)
	return (&layout.Columns{Right: []bool{2: true, 3: true, 4: true, 6: true}}).Print(os.Stdout, table...)
}

// choose returns the comparisons of a list, in its order.
// A name that is no id, such as C3, stands for all ids that begin with it.
func choose(list string) ([]comparison, error) {
	if list == "" {
		return comparisons, nil
	}
	var chosen []comparison
	for name := range strings.SplitSeq(list, ",") {
		found := comparisonsWith(func(id string) bool { return id == name })
		if len(found) == 0 {
			found = comparisonsWith(func(id string) bool { return strings.HasPrefix(id, name+"-") })
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("-rows: there is no row %q", name)
		}
		chosen = append(chosen, found...)
	}
	return chosen, nil
}

func comparisonsWith(matches func(id string) bool) []comparison {
	return slices.DeleteFunc(slices.Clone(comparisons), func(c comparison) bool { return !matches(c.id) })
}
