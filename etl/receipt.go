package etl

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/zeebo/xxh3"

	"healthctl/internal/progress"
)

// errLoadedBefore says that a file is a replay.
var errLoadedBefore = errors.New("already loaded; pass --again to load it anew")

// newDigest begins a hash that tells apart both contents and ways of reading them.
func (in *ingest) newDigest(s source) *xxh3.Hasher {
	reading := in.options.Reading
	reading.Table = cmp.Or(reading.Table, reading.declaredFor(&sheet{name: s.name}))
	if reading.Format != "" {
		// A dump has more to give once another table is declared.
		reading.Table = strings.Join(reading.Declared.Names(), ",")
	}
	if t := tableByName(s.name); t != nil {
		reading.Table = cmp.Or(reading.Table, t.Name)
	}
	digest := xxh3.New()
	_ = json.NewEncoder(digest).Encode(reading) // neither texts nor a hash can fail
	return digest
}

func receiptOf(digest *xxh3.Hasher) string { return fmt.Sprintf("loaded/%x", digest.Sum128().Bytes()) }

// glimpse returns a note of how a file begins, or errLoadedBefore. Only a file
// that begins like a loaded one is read an extra time to find that out.
func (in *ingest) glimpse(ctx context.Context, s source) (string, error) {
	content, err := s.open(nil)
	if err != nil {
		return "", err
	}
	defer content.Close()
	digest := in.newDigest(s)
	if _, err := io.Copy(digest, io.LimitReader(content, headBytes)); err != nil {
		return "", err
	}
	glimpse := fmt.Sprintf("begun/%x", digest.Sum64())
	if err := in.checkReceipt(ctx, glimpse); !errors.Is(err, errLoadedBefore) {
		return glimpse, err
	}
	if _, err := io.Copy(digest, content); err != nil {
		return "", err
	}
	return glimpse, in.checkReceipt(ctx, receiptOf(digest))
}

func (in *ingest) checkReceipt(ctx context.Context, receipt string) error {
	var loaded bool
	if err := in.w.State(ctx, receipt, &loaded); err != nil {
		return err
	}
	if loaded && !in.options.Again {
		return errLoadedBefore
	}
	return nil
}

// readAndDigest reads a source into the feed, and returns the receipt for the very bytes that it read.
func (in *ingest) readAndDigest(ctx context.Context, s source, out *feed, bar *progress.Bar) (string, error) {
	content, err := s.open(bar)
	if err != nil {
		return "", err
	}
	defer content.Close()
	digest := in.newDigest(s)
	if err := in.read(ctx, s, io.TeeReader(content, digest), out, bar); err != nil {
		return "", err
	}
	_, err = io.Copy(digest, content)
	return receiptOf(digest), err
}

func hashOfTexts(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:16])
}
