package relay

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	headerBytes = 8
	// maxFrameBytes is well above the 64 KB that the programs read at a time.
	maxFrameBytes = 1 << 20
)

// readFrame returns the next frame. Its data is in buffer if that is large enough.
func readFrame(r io.Reader, buffer []byte) (id uint32, data []byte, err error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[4:])
	if size > maxFrameBytes {
		return 0, nil, fmt.Errorf("a frame has %d bytes", size)
	}
	data = slices.Grow(buffer[:0], int(size))[:size]
	_, err = io.ReadFull(r, data)
	return binary.BigEndian.Uint32(header[:]), data, err
}

// frameWriter is safe for concurrent use.
type frameWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *frameWriter) send(id uint32, data []byte) error {
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, headerBytes+len(data)), id)
	frame = append(binary.BigEndian.AppendUint32(frame, uint32(len(data))), data...)
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.to.Write(frame)
	return err
}

// connWriter writes to one connection.
type connWriter struct {
	frames *frameWriter
	id     uint32
}

func (w connWriter) Write(data []byte) (n int, err error) {
	for piece := range slices.Chunk(data, maxFrameBytes) {
		if err := w.frames.send(w.id, piece); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}
