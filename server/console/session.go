package console

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"healthctl/internal/access"
)

const (
	cookieName  = "healthctl_console"
	sessionLife = 12 * time.Hour
)

// tokenOf returns the token behind a request's header or its cookie; its scope is empty if there is none.
func (c *console) tokenOf(r *http.Request) (access.Token, error) {
	if secret, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); bearer {
		return c.Tokens.Find(r.Context(), secret)
	}
	cookies := r.CookiesNamed(cookieName)
	if len(cookies) == 0 {
		return access.Token{}, nil
	}
	key, err := c.Tokens.Key(r.Context())
	if err != nil {
		return access.Token{}, err
	}
	return c.Tokens.OfSession(r.Context(), key, cookies[0].Value, time.Now())
}

// signedIn wraps a handler so that only an admin reaches it, and so that its error is shown.
func (c *console) signedIn(handle func(request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token, err := c.tokenOf(r)
		if err != nil || token.Scope != access.Admin {
			c.refuse(request{Request: r, w: w}, token, err, "")
			return
		}
		signed := request{Request: r, w: w, operator: cmp.Or(token.Name, "token "+token.ID)}
		if err := handle(signed); err != nil {
			c.fail(signed, err)
		}
	}
}

const signedOutMessage = "You are signed out. Sign in again in another tab, and your work here is kept."

// refuse asks for an admin's token. It shows message, unless the store has failed or the token has another scope.
func (c *console) refuse(r request, token access.Token, err error, message string) {
	code := http.StatusUnauthorized
	switch {
	case err != nil:
		c.Logger.Warn("console", "error", err)
		code = http.StatusServiceUnavailable
		message = "The store does not answer. The server’s log says why."
	case token.Scope != "":
		code = http.StatusForbidden
		message = "That token is not an admin’s."
	}
	if r.wantsJSON() {
		_ = r.writeJSON(code, failure{Message: cmp.Or(message, signedOutMessage)})
		return
	}
	_ = c.show(r, code, view{Page: "sign-in", Title: "Sign in", Data: message})
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 4<<10)
	secret := strings.TrimSpace(r.PostFormValue("token"))
	token, err := c.Tokens.Find(r.Context(), secret)
	var key access.Key
	if err == nil && token.Scope == access.Admin {
		key, err = c.signingKey(r.Context())
	}
	if err != nil || key == "" {
		c.refuse(request{Request: r, w: w}, token, err, "That token is not known.")
		return
	}
	setCookie(w, r, key.Session(secret, time.Now().Add(sessionLife)), int(sessionLife.Seconds()))
	http.Redirect(w, r, root, http.StatusSeeOther)
}

// signingKey asks the store only to make the first key, so that an operator can sign in during an outage.
func (c *console) signingKey(ctx context.Context) (access.Key, error) {
	key, err := c.Tokens.Key(ctx)
	if err != nil || key != "" {
		return key, err
	}
	return access.MakeKey(ctx, c.Store)
}

func (c *console) signOut(r request) error {
	setCookie(r.w, r.Request, "", -1)
	return r.redirect("")
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name:     cookieName,
		Value:    value,
		Path:     "/console",
		MaxAge:   seconds,
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		// The server speaks plain HTTP behind a proxy, so only the origin shows that the browser uses TLS.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}
