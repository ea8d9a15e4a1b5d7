package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/engine"
)

// kind is what a statement gives back.
type kind uint8

const (
	selects kind = iota + 1
	explains
	// prepares is for statements without a result. They act on the session's own memory.
	prepares
)

var kinds = map[string]kind{
	"SELECT": selects, "WITH": selects, "FROM": selects, "VALUES": selects, "TABLE": selects, "(": selects,
	"DESCRIBE": selects, "DESC": selects, "SHOW": selects, "SUMMARIZE": selects, "PIVOT": selects, "UNPIVOT": selects,
	"EXPLAIN": explains,
	"CREATE":  prepares, "INSERT": prepares, "UPDATE": prepares, "DELETE": prepares, "DROP": prepares,
	"ALTER": prepares, "SET": prepares, "RESET": prepares,
}

// touchesFiles lists the keywords that write or load files, wherever they stand in a statement.
var touchesFiles = []string{"COPY", "EXPORT", "ATTACH", "INSTALL", "LOAD", "PRAGMA", "CALL", "IMPORT"}

type statement struct {
	text string
	kind kind
}

type token struct {
	start      int
	kind, word string
}

// tokens returns a script's tokens, less comments, as DuckDB itself sees them.
func (s *Session) tokens(ctx context.Context, script string) ([]token, error) {
	var all []token
	var t token
	query := "SELECT start, token_type, word FROM sql_tokenize(" + engine.Text(script) + ")"
	err := s.engine.Each(ctx, query+" WHERE token_type <> 'COMMENT'",
		[]any{&t.start, &t.kind, &t.word}, func() error {
			if t.word != "" {
				all = append(all, t)
			}
			return nil
		})
	return all, err
}

func (t token) ends() bool { return t.kind == "TERMINATOR" }

// split cuts a script into statements, and refuses it whole if any could write a file.
func (s *Session) split(ctx context.Context, script string) ([]statement, error) {
	tokens, err := s.tokens(ctx, script)
	if err != nil {
		return nil, err
	}
	var statements []statement
	for len(tokens) > 0 {
		n := slices.IndexFunc(tokens, token.ends)
		end := len(script)
		if n >= 0 {
			end = tokens[n].start
		} else {
			n = len(tokens)
		}
		if n > 0 {
			k, err := classify(tokens[:n])
			if err != nil {
				return nil, err
			}
			statements = append(statements, statement{script[tokens[0].start:end], k})
		}
		tokens = tokens[min(n+1, len(tokens)):]
	}
	return statements, nil
}

func classify(tokens []token) (kind, error) {
	first := strings.ToUpper(tokens[0].word)
	depth := 0
	for i, t := range tokens {
		word := strings.ToUpper(t.word)
		if (t.kind == "KEYWORD" || i == 0) && slices.Contains(touchesFiles, word) {
			return 0, fmt.Errorf("%s is not allowed, since sql only reads; to save a result, pass --out FILE", word)
		}
		// A query is run inside parentheses, and must not be able to close them.
		switch word {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth < 0 {
			return 0, fmt.Errorf("there is a ) without its ( in: %s …", first)
		}
	}
	k, known := kinds[first]
	if !known {
		return 0, fmt.Errorf("a statement cannot start with %q here; "+
			"sql runs queries, EXPLAIN, and CREATE for tables of your own", tokens[0].word)
	}
	return k, nil
}
