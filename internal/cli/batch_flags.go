package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/dataset"
	"github.com/drover-fleet/drover/internal/batch/score"
	"github.com/drover-fleet/drover/queue"
)

const (
	maxSamples = 1000
	maxWindow  = 100_000
	maxRetries = 100
)

var errNoOut = errors.New("the results need a place: add --out FOLDER")

// outFlags are those of a command that fills a batch's folder.
type outFlags struct {
	scoreFlags
	out  string
	atif bool
}

func (f *outFlags) register(cmd *cobra.Command) {
	f.scoreFlags.register(cmd)
	cmd.Flags().StringVar(&f.out, "out", "", "keep the results in this `FOLDER`, and resume from it")
	atifFlag(cmd, &f.atif)
}

// workFlags are those of a command that has runs done for it.
type workFlags struct {
	outFlags
	concurrency, retries int
	total                queue.Budget
}

func (f *workFlags) register(cmd *cobra.Command) {
	f.outFlags.register(cmd)
	cmd.Flags().IntVar(&f.concurrency, "concurrency", 0, "have up to `N` trials in flight (default: enough to fill the workers)")
	cmd.Flags().IntVar(&f.retries, "retries", 2, "try a trial up to `N` more times after a fault that is not the agent's")
	budgetFlags(cmd, &f.total, "total-budget", "stop the batch once all its trials have used")
}

func (f *workFlags) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flags().Changed("concurrency") && (f.concurrency < 1 || f.concurrency > maxWindow):
		return fmt.Errorf("--concurrency is %d: it must be from 1 to %d", f.concurrency, maxWindow)
	case f.retries < 0 || f.retries > maxRetries:
		return fmt.Errorf("--retries is %d: it must be from 0 to %d", f.retries, maxRetries)
	}
	return nil
}

// scorerFlags say how answers are scored.
type scorerFlags struct {
	scorer score.Match
	rubric string
	judge  batch.Judge
}

func (f *scorerFlags) register(cmd *cobra.Command) {
	wordFlag(cmd, &f.scorer, "scorer", "the `WAY` to match an answer with its target", score.Matches())
	cmd.Flags().StringVar(&f.rubric, "rubric", "", "have a judge grade each answer by this `TEXT`")
	cmd.Flags().StringVar(&f.judge.Model, "judge-model", "", "have the model of this `NAME` be the judge (default: its provider's)")
	cmd.Flags().StringVar(&f.judge.Provider, "judge-provider", "", "ask the judge at the worker's provider of this `NAME`")
}

// check also makes a rubric ask for a judge.
func (f *scorerFlags) check() error {
	f.judge.Provider = strings.ToLower(strings.TrimSpace(f.judge.Provider))
	if f.rubric != "" {
		f.scorer = cmp.Or(f.scorer, score.Judge)
		if f.scorer != score.Judge {
			return fmt.Errorf("--rubric is for a judge, and the scorer is %s: drop one of the two flags", f.scorer)
		}
	}
	return nil
}

// batchFlags are the flags of 'batch run'.
type batchFlags struct {
	batch.Options
	workFlags
	scoring        scorerFlags
	job            jobFlags
	fields         []string
	distribution   string
	seed           uint64
	dryRun, detach bool
}

func (f *batchFlags) register(cmd *cobra.Command) {
	f.Agent = batch.Model
	cmd.Flags().DurationVar(&f.CheckTimeout, "check-timeout", 0, "give each check this `TIME`, such as 90s")
	f.job.register(cmd)
	for _, unused := range []string{"skill", "check", "ask", "repo", "ref", "branch", "push", "pr"} {
		cmd.Flag(unused).Hidden = true
	}
	f.workFlags.register(cmd)
	f.scoring.register(cmd)
	flags := cmd.Flags()
	flags.IntVar(&f.Samples, "samples", 1, "run each row `K` times, for pass@k")
	flags.IntVar(&f.Limit, "limit", 0, "run only the first `N` rows")
	flags.StringSliceVar(&f.IDs, "ids", nil, "run only the rows with these `IDS`, with commas")
	flags.StringVar(&f.Read.Reward, "reward", "", "take a Harbor task's reward of this `NAME` as its score, where it has several")
	flags.Uint64Var(&f.seed, "seed", 0, "draw the distribution's toolsets with this `NUMBER`")
	flags.StringArrayVar(&f.fields, "field", nil, "take one of drover's fields from the row's own, as `NAME=PATH`; may be repeated")
	flags.StringVar(&f.Read.Template, "template", "", "make each prompt of this `TEXT`, which names the row's fields as {a.b}")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the dataset and show its first prompts and targets, but run nothing")
	flags.BoolVarP(&f.detach, "detach", "d", false, "print the batch's id, and leave it to the fleet")
	wordFlag(cmd, &f.Read.TargetAs, "target-as", "the `MEANING` of a number as the target among choices", []dataset.Reading{dataset.AsText, dataset.IndexFrom0, dataset.IndexFrom1})
	wordFlag(cmd, &f.Agent, "agent", "the `AGENT` that works on the trials", []batch.Agent{batch.Model, batch.Oracle, batch.Nop})
	wordFlag(cmd, &f.distribution, "distribution", "draw each row's toolsets from the distribution of this `NAME`", batch.Distributions())
}

// check also completes the options.
func (f *batchFlags) check(cmd *cobra.Command) (err error) {
	for i, id := range f.IDs {
		f.IDs[i] = strings.TrimSpace(id)
	}
	f.Read.Fields, err = dataset.ParseFields(f.fields)
	if err := cmp.Or(err, f.workFlags.check(cmd), f.scoring.check()); err != nil {
		return err
	}
	f.Scorer, f.Read.Rubric, f.Judge = f.scoring.scorer, f.scoring.rubric, f.scoring.judge
	given := cmd.Flags().Changed
	switch {
	case f.detach && (f.least != nil || f.by != nil || f.atif):
		return errors.New("--detach ends before there are results: give --min-score, --by and --atif to 'drover batch attach'")
	case f.Samples < 1 || f.Samples > maxSamples:
		return fmt.Errorf("--samples is %d: it must be from 1 to %d", f.Samples, maxSamples)
	case given("limit") && f.Limit < 1:
		return fmt.Errorf("--limit is %d: it must be 1 or more", f.Limit)
	case given("ids") && len(f.IDs) == 0:
		return errors.New("--ids is empty: name a row, or leave it out to run all")
	case f.CheckTimeout < 0:
		return fmt.Errorf("--check-timeout is %s: it must be positive", f.CheckTimeout)
	case f.distribution != "" && f.job.has("toolsets"):
		return errors.New("--distribution and --toolsets both choose the tools: drop one")
	}
	return nil
}
