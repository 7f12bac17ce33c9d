package protocol

import "github.com/drover-fleet/drover/internal/batch/results"

// Excerpts are some of a batch's finished trials, in the order that they ended.
type Excerpts struct {
	After  int               `json:"after,omitempty" jsonschema:"How many trials come before these. Any later ones that the fleet has are replaced."`
	Trials []results.Excerpt `json:"trials"`
}

// Comparison sets two batches side by side.
type Comparison struct {
	results.Comparison
	Changes []Change `json:"changes" jsonschema:"Up to 50 of the rows that broke, and then of those that were mended."`
}

// Change is a row that passes more often in one batch, with a trial of it from each that shows the difference.
type Change struct {
	A results.Excerpt `json:"a"`
	B results.Excerpt `json:"b"`
}
