package worker

import "github.com/drover-fleet/drover/transcript"

// readMail journals each message that waits, through record. The write that stores them also takes
// them out of the mailbox, so each arrives once. It first stores what is pending, since that write finds the mail.
func (a *attempt) readMail(record func(transcript.Event)) error {
	if err := a.journal.Flush(); err != nil {
		return err
	}
	mail, err := a.lease.Mail(a.worker.writing)
	if err != nil || len(mail) == 0 {
		return err
	}
	for _, m := range mail {
		record(transcript.Event{Kind: transcript.KindUser, Sender: m.From, Text: a.worker.redactor.String(m.Text)})
	}
	return a.journal.Flush()
}

// readMail is for the lead agent, between two steps.
func (r *runAgent) readMail() error {
	return r.attempt.readMail(func(message transcript.Event) { r.attempt.tell(r, message) })
}
