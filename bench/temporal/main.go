// Command temporal is the agent loop as a user of Temporal would write it: a workflow in which each
// model call and each command is an activity. BenchmarkTemporal, one folder up, starts it and its server.
//
// It reads numbers from its standard input. For each it runs that many workflows to their end, and prints a line.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/errgroup"
)

const taskQueue = "agents"

var (
	server  = flag.String("server", "", "the address of Temporal's server")
	baseURL = flag.String("model", "", "the base URL of a model that speaks OpenAI's protocol")
	tools   = flag.String("tools", "[]", "the tools to offer it, as JSON")
	prompt  = flag.String("prompt", "", "each run's task")
	atOnce  = flag.Int("at-once", 16, "how many runs are open at a time")
)

func main() {
	flag.Parse()
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	if *server == "" || *baseURL == "" {
		return errors.New("give both -server and -model")
	}
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	temporal, err := client.Dial(client.Options{HostPort: *server, Logger: temporallog.NewStructuredLogger(warnings)})
	if err != nil {
		return err
	}
	defer temporal.Close()

	// With the default of two pollers of each kind, tasks would wait while slots are free.
	w := worker.New(temporal, taskQueue, worker.Options{MaxConcurrentWorkflowTaskPollers: *atOnce, MaxConcurrentActivityTaskPollers: *atOnce})
	w.RegisterWorkflow(agent)
	w.RegisterActivity(newActivities(*baseURL, json.RawMessage(*tools)))
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	for {
		var runs int
		if _, err := fmt.Scan(&runs); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := runAll(temporal, runs); err != nil {
			return err
		}
		fmt.Println("succeeded")
	}
}

func runAll(temporal client.Client, runs int) error {
	all, ctx := errgroup.WithContext(context.Background())
	all.SetLimit(*atOnce)
	for range runs {
		all.Go(func() error {
			// An eager start hands the first task to this process's worker, with no trip through the queue.
			run, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: taskQueue, EnableEagerStart: true}, agent, *prompt)
			if err != nil {
				return err
			}
			var answer string
			if err := run.Get(ctx, &answer); err != nil {
				return err
			}
			if answer != "done" {
				return fmt.Errorf("a run answered %q", answer)
			}
			return nil
		})
	}
	return all.Wait()
}
