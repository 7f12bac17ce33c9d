package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/text/display"
	"github.com/drover-fleet/drover/internal/wiring"
	"github.com/drover-fleet/drover/kanban"
)

func (k *kanbanCLI) attachCommand() *cobra.Command {
	var name string
	cmd := k.command("attach ID FILE", "Give a file to a card and its children", takes(2, 2), func(ctx context.Context, args []string) error {
		file, err := os.Open(args[1])
		if err != nil {
			return badInput(err)
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return badInput(err)
		}
		content, err := io.ReadAll(io.LimitReader(file, kanban.MaxAttachmentBytes+1))
		if err != nil {
			return badInput(err)
		}
		return k.changed(k.fleet.Attach(ctx, args[0], client.AttachRequest{
			Filename: cmp.Or(name, filepath.Base(args[1])), Content: content, Executable: info.Mode()&0o100 != 0, Author: wiring.UserName(),
		}))
	})
	cmd.Flags().StringVar(&name, "name", "", "attach it under this `NAME`")
	return cmd
}

func (k *kanbanCLI) attachmentsCommand() *cobra.Command {
	return k.command("attachments ID [NAME]", "List a card's attachments, or print one", takes(1, 2), func(ctx context.Context, args []string) error {
		if len(args) == 2 {
			return k.printAttachment(ctx, args[0], args[1])
		}
		detail, err := k.fleet.Card(ctx, args[0])
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "BYTES", "FROM", "ADDED"}}
		for _, a := range detail.Attachments {
			rows = append(rows, []string{a.Filename, strconv.Itoa(a.Size), a.UploadedBy, display.Ago(a.CreatedAt)})
		}
		return k.printTable(detail.Attachments, rows, "No attachments.")
	})
}

func (k *kanbanCLI) printAttachment(ctx context.Context, id, name string) error {
	content, err := k.fleet.Attachment(ctx, id, name)
	switch {
	case err != nil:
		return err
	case k.json || isTerminal(k.stdout):
		return k.print(struct {
			Filename string `json:"filename"`
			Content  []byte `json:"content_base64"`
		}{name, content}, string(content))
	}
	_, err = k.stdout.Write(content)
	return err
}

func (k *kanbanCLI) detachCommand() *cobra.Command {
	return k.command("attach-rm ID NAME", "Remove an attachment", takes(2, 2), func(ctx context.Context, args []string) error {
		return k.changed(k.fleet.Detach(ctx, args[0], args[1]))
	})
}
