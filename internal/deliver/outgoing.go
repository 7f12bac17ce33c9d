package deliver

import (
	"context"
	"errors"
	"fmt"
	"path"
)

// outgoing is a stored message as one target gets it.
type outgoing struct {
	sender  *Sender
	to      Address
	message Message
	parts   []part
	// unsent says which files the message goes without, and why. So does its text.
	unsent []string
}

// prepare reads a message's files. One that is gone, or that the target cannot take, does not hold back the rest.
func (c *targetSender) prepare(ctx context.Context, message Message) (*outgoing, error) {
	if _, ok := c.sender.targets[c.target]; !ok {
		return nil, fmt.Errorf("%w %.80q: set targets.%[2]s.url where the scheduler runs", ErrUnknownTarget, c.target)
	}
	out := &outgoing{sender: c.sender, to: c.sender.targets.defaultAddress(c.target), message: message}
	for _, attachment := range message.Attachments {
		data, err := c.outbox.readFile(ctx, attachment.ID)
		if err != nil && !errors.Is(err, errFileGone) {
			return nil, err
		}
		file := File{Name: path.Base(attachment.Path), Data: data}
		if err == nil {
			err = c.sender.checkFile(out.to, file)
		}
		if err != nil {
			out.leaveOut(file, err)
			continue
		}
		out.message.Files = append(out.message.Files, file)
	}
	out.parts = c.sender.partsOf(out.to, out.message)
	return out, nil
}

func (o *outgoing) leaveOut(file File, cause error) {
	note := fmt.Sprintf("%s is not attached, since %v", file.Name, cause)
	o.unsent = append(o.unsent, note)
	if o.message.Text != "" {
		o.message.Text += "\n\n"
	}
	o.message.Text += note + "."
}

// send sends one part, if the message has so many.
func (o *outgoing) send(ctx context.Context, number int) error {
	if number >= len(o.parts) {
		return nil
	}
	_, err := o.parts[number](ctx)
	refused, isRefusal := errors.AsType[*refusal](err)
	files := o.message.Files
	if !isRefusal || !refused.final || len(files) == 0 {
		return err
	}
	switch firstFile := len(o.parts) - len(files); {
	case o.to.Platform == webhook || o.to.Platform == email:
		// These get the text and the files at once, and may take the text alone.
		for _, file := range files {
			o.leaveOut(file, errors.New("the message was refused with it"))
		}
		o.message.Files = nil
		o.parts = o.sender.partsOf(o.to, o.message)
		_, err = o.parts[0](ctx)
	case number >= firstFile:
		o.unsent, err = append(o.unsent, fmt.Sprintf("%s was refused: %v", files[number-firstFile].Name, refused)), nil
	}
	return err
}
