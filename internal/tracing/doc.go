// Package tracing sends a trace of each run to an OpenTelemetry collector, by the GenAI conventions.
//
// No span is open while a run works. When the run has ended, its spans are made from its journal, and their
// ids from its id. So a worker that is killed takes nothing with it, and any worker can send the whole trace.
//
// Redis lists the runs whose traces are owed, and a run leaves that list only once the collector has its spans. So a span
// is sent at least once, as long as its run is kept. A run never waits for any of this.
//
// The requests are made here, from OTLP's generated types. The SDK's tracer is for spans that are open in one process.
package tracing
