package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/batch"
	"github.com/drover-fleet/drover/internal/batch/dataset"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/text/display"
)

// previewRows are shown by --dry-run, unless rows were picked.
const previewRows = 3

type batchPreview struct {
	Rows          int          `json:"rows"`
	Trials        int          `json:"trials"`
	DatasetSHA256 string       `json:"dataset_sha256"`
	SystemPrompt  *string      `json:"system_prompt,omitempty"`
	First         []rowPreview `json:"first"`
}

type rowPreview struct {
	ID       string                     `json:"id"`
	Format   string                     `json:"format,omitempty"`
	Prompt   string                     `json:"prompt"`
	Target   results.Targets            `json:"target"`
	Scorer   string                     `json:"scorer"`
	Rubric   string                     `json:"rubric,omitempty"`
	Check    string                     `json:"check,omitempty"`
	Files    []string                   `json:"files,omitempty"`
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
	// Steps are those of a Harbor task that has any. Prompt is then the first one's.
	Steps []stepPreview `json:"task_steps,omitempty"`
	// ListsSkills says that each prompt is followed by a list which only the task's container can give.
	ListsSkills bool `json:"lists_skills,omitempty"`
}

type stepPreview struct {
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
}

// previewBatch is --dry-run. It opens no store and writes no file.
func (a *app) previewBatch(ctx context.Context, p *batch.Plan) error {
	a.warnOfRows(p)
	preview := batchPreview{Rows: p.Rows, Trials: p.Rows * p.Samples, DatasetSHA256: p.Data.SHA256, SystemPrompt: p.Job.SystemPrompt}
	enough := errors.New("enough rows were seen")
	err := p.EachRow(ctx, func(row dataset.Row) error {
		preview.First = append(preview.First, previewOf(row, p))
		if len(preview.First) == previewRows && p.Limit == 0 && len(p.IDs) == 0 {
			return enough
		}
		return nil
	})
	if err != nil && !errors.Is(err, enough) {
		return err
	}
	if a.json {
		return a.printJSON(preview)
	}
	if preview.SystemPrompt != nil {
		a.printFields([][2]string{{"System prompt", *preview.SystemPrompt}})
	}
	for _, row := range preview.First {
		a.printPrompts(row)
		skills := ""
		if row.ListsSkills {
			skills = "a list of those in the container's skills_dir follows each prompt"
		}
		a.printFields([][2]string{
			{"Skills", skills}, {"Target", strings.Join(row.Target, "\n")}, {"Scorer", row.Scorer}, {"Rubric", row.Rubric},
			{"Check", display.FirstLines(row.Check, 5)}, {"Files", strings.Join(row.Files, ", ")}, {"Read as", row.Format},
		})
		fmt.Fprintln(a.stdout)
	}
	fmt.Fprintf(a.stdout, "%s would make %s. Nothing was run.\n", display.Count(preview.Rows, "row"), display.Count(preview.Trials, "trial"))
	return nil
}

// printPrompts lets each stand by itself, since indenting it would show something that the model does not get.
func (a *app) printPrompts(row rowPreview) {
	heading := "── Row " + display.OneLine(row.ID, 80)
	if len(row.Steps) == 0 {
		fmt.Fprintf(a.stdout, "%s\n%s\n", heading, display.Printable(row.Prompt))
	}
	for i, step := range row.Steps {
		fmt.Fprintf(a.stdout, "%s, step %d of %d: %s\n%s\n", heading, i+1, len(row.Steps), display.OneLine(step.Name, 80), display.Printable(step.Prompt))
	}
	fmt.Fprintln(a.stdout, "──")
}

func previewOf(row dataset.Row, p *batch.Plan) rowPreview {
	shown := rowPreview{ID: row.ID, Format: row.Format, Prompt: row.Prompt, Target: row.Targets, Scorer: "none", Rubric: row.Rubric, Metadata: row.Metadata}
	switch {
	case row.Check != nil:
		shown.Scorer, shown.Check = "check", row.Check.Command
	case row.Scored():
		shown.Scorer = string(row.ScoredBy(p.Scorer))
	}
	if row.Setup != nil {
		for _, file := range row.Setup.Files {
			shown.Files = append(shown.Files, file.Path)
		}
	}
	if row.Format == dataset.Harbor && row.Harbor != nil {
		for _, part := range row.Harbor.Scenario.Parts {
			shown.ListsSkills = shown.ListsSkills || part.Briefing != nil
			// A task without steps has one part, with no name.
			if part.Name != "" {
				shown.Steps = append(shown.Steps, stepPreview{part.Name, part.Prompt})
			}
		}
	}
	return shown
}
