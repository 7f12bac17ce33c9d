package bench

import (
	"bytes"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/queue"
)

var manyKept = flag.Int("kept", 1_000_000, "how many finished runs the larger store of BenchmarkMillion keeps")

// BenchmarkMillion compares a store that keeps 1,000,000 finished runs with one that keeps 10,000.
func BenchmarkMillion(b *testing.B) {
	few, many := newFleet(b, "everysec"), newFleet(b, "everysec")
	for f, count := range map[*fleet]int{few: 10_000, many: *manyKept} {
		f.start("up")
		f.keepRuns(count)
	}
	inTurns := func(measure string, rounds int, work func(*fleet)) {
		took := map[*fleet][]time.Duration{}
		for range rounds {
			for _, f := range []*fleet{few, many} {
				took[f] = append(took[f], timed(func() { work(f) }))
			}
		}
		compare(measure, "ms", medianMs(took[many]), medianMs(took[few]), atMost(1.5, "1.5×"))
	}
	list := func(filters string, rounds, rows int) {
		command := strings.TrimSpace("runs list " + filters)
		inTurns("`"+command+"`", rounds, func(f *fleet) {
			if table := f.output(strings.Fields(command)...); bytes.Count(table, []byte("run_")) != rows {
				b.Fatalf("%s gives\n%s", command, table)
			}
		})
	}

	inTurns("`report`", 9, func(f *fleet) {
		if text := f.output("report"); !bytes.HasPrefix(text, fmt.Appendf(nil, "%d runs", recentRuns)) {
			b.Fatalf("the report is\n%s", text)
		}
	})
	for _, filters := range []string{
		"", "--since 1h", "--state failed", "--source cron", "--profile triage", "--created-by user3", "--fault model", "--search ticket",
		"--state cancelled", "--source webhook", "--profile " + rareName, "--created-by " + rareName, "--fault limit",
		"--state succeeded --source cli --profile ops --since 7d",
	} {
		list(filters, 15, 50)
	}
	list("--state failed --profile nobody", 15, 0)
	list("--source webhook --state succeeded", 15, 0)
	list("--search "+rareWord, 1, 50)
	inTurns("A page of `source_id`", 15, func(f *fleet) {
		if runs, err := f.store.List(b.Context(), queue.Filter{SourceID: rareName, Limit: 50}); len(runs) != 50 {
			b.Fatalf("the page has %d runs: %v", len(runs), err)
		}
	})
	browsers, loads := map[*fleet]dashboard{few: few.openDashboard(b), many: many.openDashboard(b)}, map[*fleet][]time.Duration{}
	for range 9 {
		for f, browser := range browsers {
			loads[f] = append(loads[f], browser.load(b, ""))
		}
	}
	compare("The dashboard's first page", "ms", medianMs(loads[many]), medianMs(loads[few]), atMost(1.5, "1.5×"))
	// No worker takes these runs, so none works while the other side is timed.
	inTurns("Submit", 501, func(f *fleet) { f.submit(queue.Job{Prompt: task(0), Queue: "unserved"}) })
}
