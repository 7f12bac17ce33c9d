// Package lazy compiles regular expressions when they are first used. A package with
// many would otherwise cost every command the time and memory for all of them.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that gives the compiled pattern, and panics if that is malformed.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
