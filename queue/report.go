package queue

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/text/duration"
)

// Reporting makes a job's output a report on the fleet, which its worker writes with no model and no sandbox.
type Reporting struct {
	Report bool `json:"report,omitempty" jsonschema:"Make the result a report on the fleet, as GET /v1/report gives it. No model is called."`
	// ReportSince is how far back the report looks, such as 7d. Default: 24h.
	ReportSince string `json:"report_since,omitempty" jsonschema:"How far back that report looks, such as 7d. Default: 24h."`
	// ReportBy is one of ReportGroupings. Default: profile.
	ReportBy string `json:"report_by,omitempty" oneof:"profile,source,model,day" jsonschema:"What that report has a row for. Default: profile."`
}

// ReportGroupings lists what a report can have a row for, the default first.
func ReportGroupings() []string { return []string{"profile", "source", "model", "day"} }

func (j Job) checkReporting() error {
	if length, err := duration.Parse(j.ReportSince); j.ReportSince != "" && (err != nil || length == 0) {
		return fmt.Errorf("the report's since is %.40q: give a length of time, such as 24h or 7d", j.ReportSince)
	}
	switch {
	case j.ReportBy != "" && !slices.Contains(ReportGroupings(), j.ReportBy):
		return fmt.Errorf("the report is by %.40q: use one of %s", j.ReportBy, strings.Join(ReportGroupings(), ", "))
	case !j.Report && j.Reporting != Reporting{}:
		return errors.New("--since and --by are for a report: add --report, or drop them")
	case j.Report && (!j.NoAgent || j.Script != nil):
		return errors.New("a report has no agent and no script: set NoAgent, and no Script")
	}
	return nil
}
