// Package spelling finds the file that a path means when the two differ only in
// how they are written: Unicode's composed and decomposed forms, kinds of space,
// quote and dash, percent codes, backslash escapes, quotes around it, or file://.
// A model often cannot see such a difference, or cannot type it.
package spelling

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends"
)

//go:embed find.sh
var findScript string

// A Match is what the sandbox has for a path.
type Match struct {
	// Existing holds the other spellings of the whole path that exist. It is
	// empty if the path itself does.
	Existing []string
	// New is where to create the path if there are none: in the folders that it
	// means, as far as they exist.
	New string
}

// IsPlain reports whether a path has only one spelling, so that Find need not look.
func IsPlain(name string) bool { return !ambiguous().MatchString(name) }

// LookAlike reports whether a reader could not tell two paths apart.
func LookAlike(a, b string) bool {
	return appearance(parse(a).String()) == appearance(parse(b).String())
}

// Suggest formats a list of paths so that the characters that differ are visible.
func Suggest(paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = fmt.Sprintf("%+q", path)
	}
	return strings.Join(quoted, " or ")
}

// Advice returns a sentence that names a missing path's other spellings, or
// nothing if there are none or the sandbox cannot be asked.
func Advice(ctx context.Context, shell *backends.Shell, name string) string {
	match, err := Find(ctx, shell, name)
	if err != nil || len(match.Existing) == 0 {
		return ""
	}
	return fmt.Sprintf("There is no %+q, but there is %s.", name, Suggest(match.Existing))
}

// A route is a path in parts.
type route struct {
	// base is "/", "~/" or empty.
	base  string
	parts []string
}

func parse(name string) route {
	var r route
	for _, base := range []string{"/", "~/"} {
		if strings.HasPrefix(name, base) {
			r.base = base
		}
	}
	r.parts = slices.DeleteFunc(strings.Split(name[len(r.base):], "/"), func(part string) bool { return part == "" || part == "." })
	return r
}

func (r route) String() string { return r.base + strings.Join(r.parts, "/") }

// startsWith reports whether parts spell the start of the route.
func (r route) startsWith(parts []string) bool {
	same := func(a, b string) bool { return appearance(decode(a)) == appearance(decode(b)) }
	return len(parts) <= len(r.parts) && slices.EqualFunc(parts, r.parts[:len(parts)], same)
}

// Find looks for a path from the shell's directory, in at most one round trip.
func Find(ctx context.Context, shell *backends.Shell, name string) (Match, error) {
	if IsPlain(name) {
		return Match{New: name}, nil
	}
	var routes []route
	var args []string
	for _, reading := range readings(name) {
		r := parse(reading)
		path := strings.Join(r.parts, "/")
		routes, args = append(routes, r), append(args, r.base, path, glob(path))
	}
	var out strings.Builder
	_, err := shell.RunHelper(ctx, backends.Helper{Script: findScript, Args: args, Stdout: &out, Timeout: time.Minute})
	return choose(name, routes, strings.Split(out.String(), "\x00")), err
}

// choose picks from the names that find.sh printed for the routes.
func choose(name string, routes []route, printed []string) Match {
	var existing []string
	given := parse(name).String()
	deepest, depth := routes[0], 0
	for _, found := range printed {
		if len(routes) == 0 {
			break
		}
		r, parts := routes[0], parse(found).parts
		switch {
		case found == "":
			routes = routes[1:]
		case len(parts) == 0 || !r.startsWith(parts):
		case len(parts) == len(r.parts):
			existing = append(existing, route{r.base, parts}.String())
		case len(parts) > depth:
			deepest, depth = route{r.base, slices.Concat(parts, r.parts[len(parts):])}, len(parts)
		}
	}
	if slices.Contains(existing, given) {
		return Match{New: name}
	}
	slices.Sort(existing)
	match := Match{Existing: slices.Compact(existing), New: deepest.String()}
	if match.New == given || len(deepest.parts) == 0 {
		match.New = name
	}
	return match
}
