package model

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// delivery is what one try has of its reply for the agent.
type delivery struct {
	// waiting is what has not been written yet.
	waiting    []byte
	isDocument bool
	mayAct     bool
}

// Started reports whether the agent has a part of a reply. No other try can then take its place.
func (r *Relayed) Started() bool { return r.started.Load() }

// Finish writes the end of a reply that was whole.
func (r *Relayed) Finish() {
	if r.Protocol == ProtocolChat && !r.delivery.isDocument {
		r.delivery.waiting = append(r.delivery.waiting, "data: [DONE]\n\n"...)
	}
	r.flush()
}

// flush ignores an agent that has hung up, since the reply is billed and so must be read to its end.
func (r *Relayed) flush() {
	if !r.started.Swap(true) {
		r.Response.Header().Set("Content-Type", "text/event-stream")
		if r.delivery.isDocument {
			r.Response.Header().Set("Content-Type", "application/json")
		}
	}
	_, _ = r.Response.Write(r.delivery.waiting)
	_ = http.NewResponseController(r.Response).Flush()
	r.delivery.waiting = r.delivery.waiting[:0]
}

// deliverer passes on each event that its assembler has accepted. So the agent never sees a server's
// error, which may quote the key.
type deliverer struct {
	assembler
	relayed *Relayed
}

func (d *deliverer) document(data []byte) error {
	d.relayed.delivery = delivery{waiting: data, isDocument: true}
	return d.assembler.document(data)
}

func (d *deliverer) event(data []byte) error {
	r := d.relayed
	if err := d.assembler.event(data); err != nil || r.isUnwantedUsage(data) {
		return err
	}
	waiting := r.delivery.waiting
	if name := gjson.GetBytes(data, "type").Str; r.Protocol != ProtocolChat && name != "" && !strings.ContainsAny(name, "\r\n") {
		waiting = append(waiting, "event: "+name+"\n"...)
	}
	r.delivery.waiting = fmt.Appendf(waiting, "data: %s\n\n", bytes.ReplaceAll(data, []byte("\n"), []byte("\ndata: ")))
	// The events that open a reply wait for its first content, so that a try which fails before then can be repeated unseen.
	if d.finished() || d.size() == 0 {
		return nil
	}
	if d.calling() && !r.delivery.mayAct && r.BeforeActing != nil {
		if err := r.BeforeActing(); err != nil {
			return err
		}
		r.delivery.mayAct = true
	}
	r.flush()
	return nil
}

// isUnwantedUsage recognizes the chunk that only drover asked for. It has no choices, which an agent may not expect.
func (r *Relayed) isUnwantedUsage(data []byte) bool {
	return r.Protocol == ProtocolChat && !gjson.GetBytes(data, "choices.0").Exists() && !gjson.GetBytes(r.options["stream_options"], "include_usage").Bool()
}
