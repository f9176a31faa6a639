// Package httpapi is the HTTP transport: it turns requests into calls of the
// features, and results into replies, in the manner of Nomad's API. It decides
// nothing.
package httpapi

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/coffer/coffer/server/internal/feature/access"
	"github.com/coffer/coffer/server/internal/feature/admission"
	"github.com/coffer/coffer/server/internal/feature/certs"
	"github.com/coffer/coffer/server/internal/feature/changes"
	"github.com/coffer/coffer/server/internal/feature/delivery"
	"github.com/coffer/coffer/server/internal/feature/issuers"
	"github.com/coffer/coffer/server/internal/feature/manifests"
	"github.com/coffer/coffer/server/internal/feature/mounts"
	"github.com/coffer/coffer/server/internal/feature/operator"
	"github.com/coffer/coffer/server/internal/feature/signin"
	"github.com/coffer/coffer/server/internal/feature/usage"
	"github.com/coffer/coffer/server/internal/feature/variables"
	"github.com/coffer/coffer/server/internal/feature/workloads"
	"github.com/coffer/coffer/server/internal/request"
	"github.com/coffer/coffer/server/internal/transport/httpserver"
)

// Features are those that the API calls.
type Features struct {
	Road      *request.Road
	Access    *access.Service
	Admission *admission.Service
	Certs     *certs.Service
	Changes   *changes.Service
	Delivery  *delivery.Service
	Issuers   *issuers.Service
	Manifests *manifests.Service
	Mounts    *mounts.Service
	Operator  *operator.Service
	Usage     *usage.Service
	SignIn    *signin.Service
	Variables *variables.Service
	Workloads *workloads.Service
}

//go:generate go run ./internal/routegen ../../../../docs/openapi.yaml routes.go

// route gives a pattern of [http.ServeMux] its handler. PUT stands for POST too.
type route struct {
	pattern string
	handle  func(*exchange) error
}

// handler serves the API.
type handler struct {
	Features
	uploads *httpserver.Uploads
	logger  hclog.Logger
	mux     *http.ServeMux
}

// New returns the handler of the paths under [Roots].
func New(features Features, uploads *httpserver.Uploads, logger hclog.Logger) http.Handler {
	h := &handler{Features: features, uploads: uploads, logger: logger, mux: http.NewServeMux()}
	for _, route := range routes {
		if strings.Contains(route.pattern, variableRoute) {
			continue // ServeHTTP takes these before the mux
		}
		serve := func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, route.handle) }
		h.mux.HandleFunc(route.pattern, serve)
		if rest, ok := strings.CutPrefix(route.pattern, http.MethodPut); ok {
			h.mux.HandleFunc(http.MethodPost+rest, serve)
		}
	}
	return h
}

// Roots returns the [httpserver.Root] of every route, each once.
func Roots() []string {
	var roots []string
	for _, route := range routes {
		_, routePath, _ := strings.Cut(route.pattern, " ")
		roots = append(roots, httpserver.Root(routePath))
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The mux would answer a path with "//" or ".." by a redirect to another.
	switch p := r.URL.Path; {
	case strings.HasPrefix(p, variableRoute):
		h.serve(w, r, (*exchange).variable)
	case path.Clean(p) != strings.TrimSuffix(p, "/"):
		http.NotFound(w, r)
	default:
		h.mux.ServeHTTP(w, r)
	}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request, handle func(*exchange) error) {
	if mayBlock := r.Method == http.MethodGet && strings.Contains(r.URL.RawQuery, "index="); !mayBlock {
		h.attempt(w, r, handle, nil)
		return
	}
	request.Hold(func(waiter *request.Waiter) { h.attempt(w, r, handle, waiter) })
}

// attempt replies, unless it leaves waiter asleep.
func (h *handler) attempt(w http.ResponseWriter, r *http.Request, handle func(*exchange) error, waiter *request.Waiter) {
	x := exchange{handler: h, w: w, r: r, ctx: r.Context(), call: httpserver.CallOf(r, "http", "X-Nomad-Token")}
	if x.call.Waiter = waiter; waiter == nil {
		x.identifyServer() // a query that may sleep leaves it to its reply, and so holds no headers
	}
	defer x.releaseBody()
	err := x.parseQuery()
	if err == nil {
		err = handle(&x)
	}
	if err != nil && !waiter.Asleep() {
		h.Road.NoteFailure(x.call, err)
		x.fail(err)
	}
}
