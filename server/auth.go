package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"healthctl/internal/access"
)

// secretOf returns a request's bearer token, or the user name of Basic authentication, as Segment's clients send it.
func secretOf(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	secret, _, _ := r.BasicAuth()
	return secret
}

// authorise fails with a problem unless a secret is that of a token with the needed scope.
func (s *Server) authorise(ctx context.Context, secret string, needed access.Scope) error {
	return authoriseBy(ctx, s.Tokens.Find, secret, needed)
}

type tokenFinder func(ctx context.Context, secret string) (access.Token, error)

func authoriseBy(ctx context.Context, find tokenFinder, secret string, needed access.Scope) error {
	if secret == "" {
		detail := fmt.Sprintf("send a token as `Authorization: Bearer …`; "+
			"`healthctl token create --scope %s` makes one", needed)
		return problem{http.StatusUnauthorized, detail}
	}
	token, err := find(ctx, secret)
	switch {
	case err != nil:
		return err
	case token.Scope == "":
		return problem{http.StatusUnauthorized, "the token is not known, or has been revoked"}
	case !token.Scope.Covers(needed):
		detail := fmt.Sprintf("this needs a token of the scope %s, and yours has %s", needed, token.Scope)
		return problem{http.StatusForbidden, detail}
	}
	return nil
}
