package template

import (
	"slices"
	"testing"
)

func TestPathsAreDottedHoweverAnIndexIsWritten(t *testing.T) {
	got := Paths(`{a.0} {a[0]} {a.[10].b} {a[1][2]} {{a[0]}} {a[i]} {[0]} {"a": [0]}`)
	if want := []string{"a.0", "a.0", "a.10.b", "a.1.2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
