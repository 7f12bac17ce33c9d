package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/doctor"
	"github.com/drover-fleet/drover/internal/text/display"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		GroupID: groupFleet,
		Short:   "Check the settings, Redis, the blobs, the model, the backends and the fleet",
		Long: `Check the settings, Redis, the blobs, the model, the backends and the fleet, and say
how to fix what is wrong. It asks the model for one tool call, and sends a server of
your own one long prompt to see whether it is cut. It runs your shell's start-up
files, and starts or dials each MCP server to list its tools. It creates no sandbox.
It exits 1 if a check fails.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := doctor.Examine(cmd.Context())
			if err := context.Cause(cmd.Context()); err != nil {
				return err
			}
			return a.printFindings(findings)
		},
	}
}

func (a *app) printFindings(findings []doctor.Finding) error {
	failures := 0
	var text strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&text, "%-7s  %-14s  %s\n", f.Status, f.Check, strings.ReplaceAll(f.Detail, "\n", "; "))
		if f.Fix != "" {
			fmt.Fprintf(&text, "%25s→ %s\n", "", f.Fix)
		}
		if f.Status == doctor.Failed {
			failures++
		}
	}
	err := a.print(struct {
		OK       bool             `json:"ok"`
		Findings []doctor.Finding `json:"findings"`
	}{failures == 0, findings}, display.Printable(text.String()))
	if err == nil && failures > 0 {
		return fmt.Errorf("%s failed", display.Count(failures, "check"))
	}
	return err
}
