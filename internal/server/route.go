package server

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/plainjson"
	"github.com/drover-fleet/drover/queue"
)

// maxBodyBytes has room for the longest prompt with all its letters escaped.
const maxBodyBytes = 4 * queue.MaxPromptBytes

// A handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

// A route is a handler, with what the OpenAPI document says of it.
type route struct {
	pattern, summary string
	access           access
	handle           handler
	// maxBody takes the place of maxBodyBytes.
	maxBody int64

	// in is the query of a GET, and otherwise the body. Either type may be nil.
	in, out reflect.Type
	// media is the reply's, if that is not the JSON of out.
	media                          string
	creates, keyed, paged, patches bool
}

func (rt route) with(a access) route {
	rt.access = a
	return rt
}

// byMethod opens the routes that read to viewers, and the others to those who may change. One that names a wider access keeps that.
func byMethod(change access, routes []route) []route {
	for i, rt := range routes {
		if strings.HasPrefix(rt.pattern, "GET ") {
			routes[i].access = max(rt.access, viewers)
		} else {
			routes[i].access = max(rt.access, change)
		}
	}
	return routes
}

func (rt route) upTo(bytes int64) route {
	rt.maxBody = bytes
	return rt
}

// withKey says that the handler takes an idempotency key.
func (rt route) withKey() route {
	rt.keyed = true
	return rt
}

func (rt route) serve(w http.ResponseWriter, r *http.Request) error {
	if rt.maxBody > maxBodyBytes {
		allowSlowTransfer(w)
	}
	r.Body = http.MaxBytesReader(w, r.Body, cmp.Or(rt.maxBody, maxBodyBytes))
	return rt.handle(w, r)
}

// allowSlowTransfer gives a request that carries files more time than others.
func allowSlowTransfer(w http.ResponseWriter) {
	control, deadline := http.NewResponseController(w), time.Now().Add(transferTimeout)
	_ = control.SetReadDeadline(deadline)
	_ = control.SetWriteDeadline(deadline.Add(requestTimeout))
}

// none is the input of a route that takes nothing, and the reply of one that says nothing.
type none struct{}

// exchange is what a typed route knows of a request, beside its input.
type exchange struct {
	*http.Request
	reply http.Header
	// named are the fields that the body names.
	named []string
}

func typed[In, Out any](pattern, summary string, status int, do func(exchange, In) (Out, error)) route {
	rt := route{pattern: pattern, summary: summary, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out]()}
	rt.handle = func(w http.ResponseWriter, r *http.Request) error {
		var in In
		named, err := readInput(r, &in)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		out, err := do(exchange{r.WithContext(ctx), w.Header(), named}, in)
		if err == nil {
			writeJSON(w, status, out)
		}
		return err
	}
	return rt
}

// call is a route that takes and returns JSON.
func call[In, Out any](pattern, summary string, do func(*http.Request, In) (Out, error)) route {
	return typed(pattern, summary, http.StatusOK, func(e exchange, in In) (Out, error) { return do(e.Request, in) })
}

// act is a call that returns an empty object.
func act[In any](pattern, summary string, do func(*http.Request, In) error) route {
	return call(pattern, summary, func(r *http.Request, in In) (none, error) { return none{}, do(r, in) })
}

// create is a call that makes something, once for each idempotency key.
func create[In, Out any](pattern, summary string, do func(*http.Request, In) (Out, error)) route {
	rt := typed(pattern, summary, http.StatusCreated, func(e exchange, in In) (Out, error) { return do(e.Request, in) })
	rt.creates = true
	return rt.withKey()
}

// patch is a call that changes only the fields which its body names.
func patch[In, Out any](pattern, summary string, do func(context.Context, string, client.Patch[In]) (Out, error)) route {
	rt := typed(pattern, summary, http.StatusOK, func(e exchange, in In) (Out, error) {
		return do(e.Context(), pathID(e.Request), client.Patch[In]{Fields: e.named, Values: in})
	})
	rt.patches = true
	return rt
}

// list is a call that returns an array, and names its next page in a Link header.
func list[In, Item any](pattern, summary string, do func(*http.Request, In) (items []Item, next string, err error)) route {
	rt := typed(pattern, summary, http.StatusOK, func(e exchange, in In) ([]Item, error) {
		items, next, err := do(e.Request, in)
		if next != "" {
			query := e.URL.Query()
			query.Set("cursor", next)
			e.reply.Set("Link", "<"+e.URL.EscapedPath()+"?"+query.Encode()+`>; rel="next"`)
		}
		return items, err
	})
	rt.paged = true
	return rt
}

// raw is a route that writes its own reply.
func raw(pattern, summary, media string, serve http.HandlerFunc) route {
	return route{pattern: pattern, summary: summary, media: media, handle: func(w http.ResponseWriter, r *http.Request) error {
		serve(w, r)
		return nil
	}}
}

// The functions below fit the shapes of the fleet's operations to those of routes.

// pathID is the id or name in the path, or "" if there is none.
func pathID(r *http.Request) string { return cmp.Or(r.PathValue("id"), r.PathValue("name")) }

func plain[Out any](do func(context.Context) (Out, error)) func(*http.Request, none) (Out, error) {
	return func(r *http.Request, _ none) (Out, error) { return do(r.Context()) }
}

func byID[Out any](do func(context.Context, string) (Out, error)) func(*http.Request, none) (Out, error) {
	return func(r *http.Request, _ none) (Out, error) { return do(r.Context(), pathID(r)) }
}

func byPath[Out any](first, second string, do func(context.Context, string, string) (Out, error)) func(*http.Request, none) (Out, error) {
	return func(r *http.Request, _ none) (Out, error) {
		return do(r.Context(), r.PathValue(first), r.PathValue(second))
	}
}

func onID[In, Out any](do func(context.Context, string, In) (Out, error)) func(*http.Request, In) (Out, error) {
	return func(r *http.Request, in In) (Out, error) { return do(r.Context(), pathID(r), in) }
}

func pageOf[In, Item any](do func(context.Context, In) ([]Item, string, error)) func(*http.Request, In) ([]Item, string, error) {
	return func(r *http.Request, in In) ([]Item, string, error) { return do(r.Context(), in) }
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", jsonMedia)
	w.WriteHeader(status)
	_ = plainjson.NewEncoder(w).Encode(value) // An error means that the client has left.
}
