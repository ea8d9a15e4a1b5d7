package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"healthctl/etl/cdc/change"
)

// withRemedy adds the way out to an error in reaching the brokers. It returns any other error as it is.
func withRemedy(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case untrusted:
		return change.Refuse(fmt.Errorf("%w; give the URL the certificate's authority as ca=FILE, "+
			"and a host that the certificate names", err))
	case notTLS:
		return change.Refuse(fmt.Errorf("%w; remove tls=true from the URL, or use the broker's TLS port", err))
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return change.Refuse(fmt.Errorf("%w; check the URL's user and password, and its sasl", err))
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		// A broker that restarts does the same, so this is no refusal.
		return fmt.Errorf("the broker closed the connection: %w; "+
			"if that goes on, check the URL's user and password, its sasl, and whether it needs tls=true", err)
	default:
		return err
	}
}
