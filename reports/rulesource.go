package reports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"healthctl/rules"
)

// readRules reads WeekRule from a file or an HTTP URL. The name stands for the location in messages.
func readRules(ctx context.Context, location string) (text, name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	source, name, err := openRules(ctx, location)
	if err != nil {
		return "", name, fmt.Errorf("cannot read the rules: %w", err)
	}
	defer source.Close()
	decoded := transform.NewReader(source, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(decoded, rules.MaxBytes+1))
	if err != nil {
		return "", name, fmt.Errorf("cannot read the rules in %s: %w", name, err)
	}
	return string(content), name, nil
}

func isURL(location string) bool {
	return strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://")
}

// openRules also returns a name for messages, without the secrets that a URL may hold.
func openRules(ctx context.Context, location string) (io.ReadCloser, string, error) {
	if !isURL(location) {
		f, err := os.Open(location)
		return f, location, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, "", errors.New("their URL is malformed")
	}
	name := request.URL.Scheme + "://" + request.URL.Host + request.URL.Path
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, name, fmt.Errorf("%s: %w", name, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, name, errors.Join(fmt.Errorf("%s answered %s", name, response.Status), response.Body.Close())
	}
	return response.Body, name, nil
}
