package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"waypost/origin/internal/store"
)

// caller is an authenticated request.
type caller struct {
	store.APIKey
	request *http.Request
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	c, _ := ctx.Value(callerKey{}).(caller)
	return c
}

func bearer(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// authenticate guards every operation under /v1, before any of its body is read.
func (a *API) authenticate(hc huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(hc)
	if !a.Started() {
		writeProblem(w, a.problem(ErrStarting))
		return
	}
	key, ok, err := a.directory.Key(r.Context(), bearer(r))
	switch {
	case err != nil:
		writeProblem(w, a.problem(err))
	case !ok:
		writeProblem(w, unauthorized(`send a valid API key as "Authorization: Bearer KEY"; `+
			"the first one is in admin.key in the data folder"))
	default:
		next(huma.WithValue(hc, callerKey{}, caller{key, r}))
	}
}

// operatorsOnly is the middleware of an operation that concerns the whole installation.
func operatorsOnly(hc huma.Context, next func(huma.Context)) {
	if !callerOf(hc.Context()).Operator {
		_, w := humago.Unwrap(hc)
		writeProblem(w, huma.Error403Forbidden("only an operator's key can see or change the fleet"))
		return
	}
	next(hc)
}
