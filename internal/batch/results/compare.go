package results

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/queue"
)

// Comparison sets two batches side by side, on the rows that both have scored.
type Comparison struct {
	Rows int `json:"rows"`
	// Unpaired counts the rows that only one has scored.
	Unpaired int `json:"unpaired"`
	// A and B are each batch's pass@1 on those rows.
	A          float64 `json:"a"`
	B          float64 `json:"b"`
	Difference float64 `json:"difference"`
	StdErr     float64 `json:"difference_stderr"`
	// ScoreA and ScoreB count partial credit too.
	ScoreA float64 `json:"a_mean_score"`
	ScoreB float64 `json:"b_mean_score"`
	// Fixed rows pass more often in B, and Broke ones less often.
	Fixed  []string `json:"mended"`
	Broke  []string `json:"broke"`
	PValue float64  `json:"p_value"`
}

// Standings set any number of batches side by side, on the rows that all have scored.
type Standings struct {
	Rows int `json:"rows"`
	// Unpaired counts the rows that only some have scored.
	Unpaired int        `json:"unpaired"`
	Batches  []Standing `json:"batches"`
	// Pairs compares each batch with each later one.
	Pairs []Pair `json:"pairs"`
}

// Standing is one batch's scores on the shared rows.
type Standing struct {
	Name      string  `json:"name"`
	PassAt1   float64 `json:"pass_at_1"`
	StdErr    float64 `json:"pass_at_1_stderr"`
	MeanScore float64 `json:"mean_score"`
	// Usage is that of the agents, in the scored trials of those rows.
	Usage queue.Usage `json:"usage"`
}

// Pair is the comparison of two of them.
type Pair struct {
	NameA string `json:"a_name"`
	NameB string `json:"b_name"`
	Comparison
	// Adjusted is the p-value after Holm's correction for the number of pairs.
	Adjusted float64 `json:"p_value_adjusted"`
}

// ErrNoSharedRow means that batches have nothing to be compared on.
var ErrNoSharedRow = errors.New("no row has a verdict")

// Compare pairs the rows of two or more batches by their ids.
func Compare(batches ...Source) (Standings, error) {
	shared, unpaired, err := sharedRows(batches)
	if err != nil {
		return Standings{}, err
	}
	s := Standings{Rows: len(shared[0]), Unpaired: unpaired}
	var pValues []float64
	for i, rows := range shared {
		standing := Standing{Name: batches[i].Name}
		standing.PassAt1, standing.StdErr = rows.mean(tally.share)
		standing.MeanScore, _ = rows.mean(tally.meanScore)
		for _, row := range rows {
			standing.Usage = standing.Usage.Plus(row.usage)
		}
		s.Batches = append(s.Batches, standing)
		for j := i + 1; j < len(shared); j++ {
			pair := Pair{NameA: batches[i].Name, NameB: batches[j].Name, Comparison: compare(rows, shared[j])}
			pair.Unpaired = unpaired
			s.Pairs, pValues = append(s.Pairs, pair), append(pValues, pair.PValue)
		}
	}
	for i, adjusted := range score.Holm(pValues) {
		s.Pairs[i].Adjusted = adjusted
	}
	return s, nil
}

// sharedRows returns each batch's verdicts on the rows that all have scored, and counts the other rows.
func sharedRows(batches []Source) (shared []tallies, unpaired int, err error) {
	var names []string
	scoredBy := map[string]int{}
	for _, batch := range batches {
		rows := tallies{}
		err := batch.Each(func(r Result) error {
			rows.add(r)
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
		if len(rows) == 0 {
			return nil, 0, fmt.Errorf("%w in %s, so there is nothing to compare: its trials have errors, have no scorer, or have not ended", ErrNoSharedRow, batch.Name)
		}
		for id := range rows {
			scoredBy[id]++
		}
		shared, names = append(shared, rows), append(names, batch.Name)
	}
	for _, rows := range shared {
		maps.DeleteFunc(rows, func(id string, _ tally) bool { return scoredBy[id] < len(batches) })
	}
	if len(shared[0]) == 0 {
		return nil, 0, fmt.Errorf("%w in each of %s: compare batches of one dataset", ErrNoSharedRow, strings.Join(names, " and "))
	}
	return shared, len(scoredBy) - len(shared[0]), nil
}

func compare(a, b tallies) Comparison {
	c := Comparison{Rows: len(a), Fixed: []string{}, Broke: []string{}}
	var changes []float64
	for _, id := range slices.Sorted(maps.Keys(a)) {
		was, is := a[id].share(), b[id].share()
		changes = append(changes, is-was)
		if is > was {
			c.Fixed = append(c.Fixed, id)
		} else if is < was {
			c.Broke = append(c.Broke, id)
		}
	}
	c.A, _ = a.mean(tally.share)
	c.B, _ = b.mean(tally.share)
	c.ScoreA, _ = a.mean(tally.meanScore)
	c.ScoreB, _ = b.mean(tally.meanScore)
	c.Difference, c.StdErr = score.Mean(changes)
	c.PValue = score.SignTest(len(c.Fixed), len(c.Broke))
	return c
}
