package results

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/queue"
)

// A shell's exit codes for a program that it could not start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// noModule is what Python says of one that it cannot import.
const noModule = "No module named"

// Summary is summary.json. It covers every trial in the folder.
type Summary struct {
	Manifest
	Counts
	// Pending counts the trials that have not ended.
	Pending int `json:"pending"`
	// Models are those that answered, which a fleet's workers may have chosen.
	Models []string `json:"models"`

	// MeanScore is the mean over the rows of each row's mean. Without partial credit it is pass@1.
	MeanScore   *float64 `json:"mean_score"`
	ScoreStdErr float64  `json:"mean_score_stderr"`

	PassAtK map[int]float64 `json:"pass_at_k"`
	StdErr  map[int]float64 `json:"pass_at_k_stderr"`
	// Interval is Wilson's, at 95%.
	Interval map[int][2]float64 `json:"pass_at_k_interval"`
	// Rows counts the rows with at least k verdicts, which are the ones that pass@k is computed from.
	Rows       map[int]int `json:"pass_at_k_rows"`
	MeanReward *float64    `json:"mean_reward,omitempty"`
	// MeanRewards has each named reward's mean, over the trials that have it, and those whose tests hung.
	MeanRewards map[string]float64 `json:"mean_rewards,omitempty"`
	// By has the scores for each value of some metadata fields.
	By map[string][]Group `json:"by,omitempty"`

	Tools map[string]ToolUse `json:"tool_stats"`

	// NoProgram counts the checks that could not find a program or a Python module, and
	// FirstNoProgram is the trial of one.
	NoProgram      int    `json:"checks_without_program,omitempty"`
	FirstNoProgram Result `json:"-"`
}

// tally is a row's verdicts.
type tally struct {
	passed int
	scores []float64
	usage  queue.Usage
}

func (t tally) share() float64 { return score.PassAtK(len(t.scores), t.passed, 1) }

// mean adds the values up in a fixed order, so that the order in which trials ended does not change its last digits.
func mean(values []float64) (mean, standardError float64) {
	return score.Mean(slices.Sorted(slices.Values(values)))
}

func (t tally) meanScore() float64 {
	value, _ := mean(t.scores)
	return value
}

type tallies map[string]tally

func (t tallies) add(r Result) {
	if r.Score == nil {
		return
	}
	row := t[r.ID]
	row.scores, row.usage = append(row.scores, *r.Score), row.usage.Plus(r.Usage)
	if r.Status == Passed {
		row.passed++
	}
	t[r.ID] = row
}

// mean is that of a measure of each row.
func (t tallies) mean(measure func(tally) float64) (value, standardError float64) {
	var values []float64
	for _, row := range t {
		values = append(values, measure(row))
	}
	return mean(values)
}

// Totals sum results up as they come. The zero value has none.
type Totals struct {
	sums    Summary
	rows    tallies
	rewards []float64
	named   map[string][]float64
	// hung counts the tasks whose tests wrote no rewards in time. Each is a 0 for every name.
	hung int
}

// Add counts one more.
func (t *Totals) Add(r Result) {
	s := &t.sums
	if t.rows == nil {
		t.rows, t.named, s.Tools = tallies{}, map[string][]float64{}, map[string]ToolUse{}
	}
	s.Add(r)
	t.rows.add(r)
	if r.lacksProgram() {
		s.NoProgram++
		if s.NoProgram == 1 {
			s.FirstNoProgram = r
		}
	}
	if r.Reward != nil {
		t.rewards = append(t.rewards, *r.Reward)
	}
	if r.Reward != nil && len(r.Rewards) == 0 && r.Check != nil && r.Check.TimedOut {
		t.hung++
	}
	for name, reward := range r.Rewards {
		t.named[name] = append(t.named[name], reward)
	}
	if r.Model != "" && r.Status != Error && !slices.Contains(s.Models, r.Model) {
		s.Models = append(s.Models, r.Model)
	}
	for name, use := range r.Tools {
		sum := s.Tools[name]
		s.Tools[name] = ToolUse{sum.Count + use.Count, sum.Success + use.Success, sum.Failure + use.Failure}
	}
}

func (r Result) lacksProgram() bool {
	return r.Status == Failed && r.Check != nil &&
		(r.Check.ExitCode == exitCannotRun || r.Check.ExitCode == exitNotFound || strings.Contains(r.Check.Output, noModule))
}

// Summary returns that of the results so far. It shares no memory with the totals.
func (t *Totals) Summary(m Manifest) Summary {
	s := t.sums
	s.Manifest, s.Pending, s.Models = m, max(0, m.Planned-s.Trials), append([]string{}, s.Models...)
	s.Tools, s.MeanRewards = map[string]ToolUse{}, map[string]float64{}
	maps.Copy(s.Tools, t.sums.Tools)
	if reward, _ := mean(t.rewards); len(t.rewards) > 0 {
		s.MeanReward = &reward
	}
	for name, values := range t.named {
		s.MeanRewards[name], _ = mean(slices.Concat(values, make([]float64, t.hung)))
	}
	if value, standardError := t.rows.mean(tally.meanScore); len(t.rows) > 0 {
		s.MeanScore, s.ScoreStdErr = &value, standardError
	}
	s.estimate(t.rows)
	return s
}

// Summarize reads the results as they are now.
func (f *Folder) Summarize() (Summary, error) {
	var totals Totals
	err := f.Results(func(r Result) error {
		totals.Add(r)
		return nil
	})
	return totals.Summary(f.Manifest), err
}

func (s *Summary) estimate(rows tallies) {
	s.PassAtK, s.StdErr, s.Interval, s.Rows = map[int]float64{}, map[int]float64{}, map[int][2]float64{}, map[int]int{}
	for k := 1; ; k++ {
		var estimates []float64
		for _, row := range rows {
			if len(row.scores) >= k {
				estimates = append(estimates, score.PassAtK(len(row.scores), row.passed, k))
			}
		}
		if len(estimates) == 0 {
			return
		}
		s.PassAtK[k], s.StdErr[k] = mean(estimates)
		low, high := score.Wilson(s.PassAtK[k], len(estimates))
		s.Interval[k], s.Rows[k] = [2]float64{low, high}, len(estimates)
	}
}

// HasPartialCredit reports whether the mean score says something that pass@1 does not.
func (s *Summary) HasPartialCredit() bool {
	return s.MeanScore != nil && math.Abs(*s.MeanScore-s.PassAtK[1]) > score.Rounding
}

// Headline lists the k that are worth showing to a person.
func (s *Summary) Headline() (ks []int) {
	for k := 1; k <= len(s.PassAtK); k++ {
		if k == len(s.PassAtK) || slices.Contains([]int{1, 2, 3, 5, 10, 100}, k) {
			ks = append(ks, k)
		}
	}
	return ks
}
