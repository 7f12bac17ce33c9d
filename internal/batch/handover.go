package batch

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/drover-fleet/drover/internal/batch/dataset"
	"github.com/drover-fleet/drover/internal/batch/protocol"
	"github.com/drover-fleet/drover/internal/batch/results"
	"github.com/drover-fleet/drover/internal/batch/trajectory"
	"github.com/drover-fleet/drover/internal/store/profile"
	"github.com/drover-fleet/drover/internal/text/randid"
)

// pieceBytes is the size of each file of a handover.
const pieceBytes = 4 << 20

// A handover's files are one gzipped stream of JSON: the orders, and then parcels.
type (
	orders struct {
		// Handover makes the files differ from those of an earlier one, which its driver removes.
		Handover string                 `json:"handover"`
		Method   Method                 `json:"method"`
		Pace     Pace                   `json:"pace"`
		Profile  profile.Profile        `json:"profile"`
		Tools    []trajectory.KnownTool `json:"tools"`
	}
	// A parcel holds one of the two. The finished trials come before the rows.
	parcel struct {
		Finished *results.Entry `json:"finished,omitempty"`
		Row      *dataset.Row   `json:"row,omitempty"`
	}
)

// Detach leaves the trials that the folder lacks to the fleet, which also gets those that it has.
// A window of zero is left to the fleet's size. name is the batch's in lists.
func (p *Plan) Detach(ctx context.Context, cfg Config, out *results.Writer, name string) (protocol.Record, error) {
	id := randid.Base32(16)
	files := &pieceWriter{put: func(hash string, piece []byte) error { return cfg.Fleet.PutBatchFile(ctx, cfg.Batch, hash, piece) }}
	if err := p.pack(ctx, files, orders{id, p.Method, cfg.Pace, cfg.Profile, cfg.Tools}, out); err != nil {
		return protocol.Record{}, err
	}
	// The folder is marked first, so that no command runs a batch itself that the fleet has.
	if err := out.SetHandover(id); err != nil {
		return protocol.Record{}, err
	}
	summary, err := out.Summarize()
	if err != nil {
		return protocol.Record{}, err
	}
	record := protocol.Record{Name: name, State: protocol.Running, Summary: summary}
	return record, cfg.Fleet.DetachBatch(ctx, cfg.Batch, protocol.Handover{Record: record, Files: files.hashes})
}

func (p *Plan) pack(ctx context.Context, files *pieceWriter, o orders, out *results.Writer) error {
	zipped := gzip.NewWriter(files)
	stream := json.NewEncoder(zipped)
	if err := stream.Encode(o); err != nil {
		return err
	}
	if err := out.Entries(func(e results.Entry) error { return stream.Encode(parcel{Finished: &e}) }); err != nil {
		return err
	}
	err := p.EachRow(ctx, func(row dataset.Row) error {
		for sample := range p.Samples {
			if !out.Done(results.Trial{ID: row.ID, Sample: sample}) {
				return stream.Encode(parcel{Row: &row})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := zipped.Close(); err != nil {
		return err
	}
	return files.flush()
}

// pieceWriter cuts a stream into files, so that neither side holds more than one in memory.
type pieceWriter struct {
	put    func(hash string, piece []byte) error
	piece  bytes.Buffer
	hashes []string
}

func (w *pieceWriter) Write(data []byte) (int, error) {
	w.piece.Write(data)
	if w.piece.Len() < pieceBytes {
		return len(data), nil
	}
	return len(data), w.flush()
}

func (w *pieceWriter) flush() error {
	if w.piece.Len() == 0 {
		return nil
	}
	defer w.piece.Reset()
	hash := fmt.Sprintf("%x", sha256.Sum256(w.piece.Bytes()))
	w.hashes = append(w.hashes, hash)
	return w.put(hash, w.piece.Bytes())
}

// pieceReader joins them again.
type pieceReader struct {
	get    func(hash string) ([]byte, error)
	piece  bytes.Reader
	hashes []string
}

func (r *pieceReader) Read(into []byte) (int, error) {
	if r.piece.Len() == 0 && len(r.hashes) > 0 {
		piece, err := r.get(r.hashes[0])
		if err != nil {
			return 0, err
		}
		r.piece.Reset(piece)
		r.hashes = r.hashes[1:]
	}
	return r.piece.Read(into)
}
