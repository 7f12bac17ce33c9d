package results

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// mostGroups is how many values a field may have for its scores to be given unasked.
const mostGroups = 64

// Group is the rows that have one value in a metadata field.
type Group struct {
	// Value is empty for the rows without the field.
	Value string `json:"value"`
	// Rows counts those with a verdict, and Trials their verdicts.
	Rows   int     `json:"rows"`
	Trials int     `json:"trials"`
	Passed int     `json:"passed"`
	Score  float64 `json:"mean_score"`
	StdErr float64 `json:"mean_score_stderr"`
}

// Label returns a metadata value as text: a string's own, or else its JSON.
func Label(value json.RawMessage) (text string) {
	if value == nil || json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// labels returns a result's values for a field, which may be a path such as a.b. A list gives each of its items.
func (r Result) labels(field string) (labels []string) {
	field = strings.TrimPrefix(field, "metadata.")
	value := r.Metadata[field]
	if top, rest, nested := strings.Cut(field, "."); value == nil && nested {
		value = json.RawMessage(gjson.GetBytes(r.Metadata[top], rest).Raw)
	}
	if value == nil {
		// A table's columns are known by their names in lower case.
		value = r.Metadata[strings.ToLower(strings.ReplaceAll(field, " ", "_"))]
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil || len(items) == 0 {
		items = []json.RawMessage{value}
	}
	for _, item := range items {
		labels = append(labels, Label(item))
	}
	return slices.Compact(slices.Sorted(slices.Values(labels)))
}

// Groups returns the scores by each of these metadata fields, and by every other that sorts the rows into a few groups.
func (s Source) Groups(asked []string) (map[string][]Group, error) {
	var scored []Result
	known, rows := map[string]bool{}, map[string]bool{}
	err := s.Each(func(r Result) error {
		if r.Score != nil {
			scored, rows[r.ID] = append(scored, Result{Trial: r.Trial, Status: r.Status, Score: r.Score, Metadata: r.Metadata}), true
			for name := range r.Metadata {
				known[name] = true
			}
		}
		return nil
	})
	if err != nil || len(scored) == 0 {
		return nil, err
	}
	by := map[string][]Group{}
	for field := range known {
		if groups := groupBy(scored, field); len(groups) > 1 && len(groups) <= mostGroups && len(groups) < len(rows) {
			by[field] = groups
		}
	}
	for _, field := range asked {
		by[field] = groupBy(scored, field)
		if len(by[field]) == 1 && by[field][0].Value == "" {
			if len(known) == 0 {
				return nil, fmt.Errorf("%w %.80q, or any other: leave --by out", ErrNoField, field)
			}
			return nil, fmt.Errorf("%w %.80q, only %.400q: correct --by", ErrNoField, field, slices.Sorted(maps.Keys(known)))
		}
	}
	return by, nil
}

// ErrNoField means that scores were asked for by a field that no row has.
var ErrNoField = errors.New("no row with a score has the metadata field")

func groupBy(scored []Result, field string) (groups []Group) {
	byValue := map[string]tallies{}
	for _, r := range scored {
		for _, label := range r.labels(field) {
			if byValue[label] == nil {
				byValue[label] = tallies{}
			}
			byValue[label].add(r)
		}
	}
	for value, rows := range byValue {
		g := Group{Value: value, Rows: len(rows)}
		g.Score, g.StdErr = rows.mean(tally.meanScore)
		for _, row := range rows {
			g.Trials, g.Passed = g.Trials+len(row.scores), g.Passed+row.passed
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		// Level 10 comes after level 9. What is no number counts as 0, and goes by its text.
		first, _ := strconv.ParseFloat(a.Value, 64)
		second, _ := strconv.ParseFloat(b.Value, 64)
		return cmp.Or(cmp.Compare(first, second), strings.Compare(a.Value, b.Value))
	})
	return groups
}
