package deliver

import "testing"

func TestTheMarkerIsSilentHoweverItIsDressed(t *testing.T) {
	for _, output := range []string{
		"[SILENT]", "[silent] all is well", "**[SILENT]**", "*[SILENT]*", "__[SILENT]__", "`[SILENT]`", "```\n[SILENT]\n```", "```text\n[SILENT]\n```",
		"> [SILENT]", "# [SILENT]", "- [SILENT]", `"[SILENT]"`, "“[SILENT]”", "[SILENT].", `\[SILENT\]`, "[ SILENT ]", "[**SILENT**]", "[[SILENT]]",
		"(silent)", "<SILENT>", "<b>[SILENT]</b>", "【SILENT】", "\ufeff[SILENT]", "\u200b[SILENT]\u00a0", "🤫 [SILENT]", "✅ **[SILENT]** nothing new",
		"**SILENT**", "Silent.", `NO\_REPLY`, "**NO_REPLY**", "[NO_REPLY]", "No reply", "**Response:** [SILENT]", "Final answer: `[SILENT]`",
		"Nothing new.\r\n\r\n**[SILENT]**\r\n", "`[SILENT]`\nNothing new.", "Nothing new today. [SILENT]", "Nothing new. **[SILENT]**", "All checked\nno_reply",
	} {
		if !IsSilent(output) {
			t.Errorf("%q would be sent", output)
		}
	}
}

func TestAReportThatOnlyMentionsTheMarkerIsSent(t *testing.T) {
	for _, output := range []string{
		"", "The alarm is silent", "3 silent", "The job answered [SILENT] three times.", "I was told to reply with [SILENT].", "It keeps answering **[SILENT]**",
		"`[SILENT]` came from three jobs that should have reported.", `"[SILENT]" is in the log.`, "Disk full.\n[SILENT]\nFix it.",
		"The job printed:\n```\n[SILENT]\n```", "It said:\n> [SILENT]", "Answers seen:\n- ok\n- [SILENT]", "| job | answer |\n|-|-|\n| a | [SILENT] |",
		"## Silent\nThree sensors are.", "**Silent failures**\nTwo were found.", "I wrote to Ann twice.\nNo reply.", "SILENT ALARM at gate 2", "Status: silent",
		"[Silent Hill](https://example.com) is on sale.", "[Silent](https://example.com) has a new release.", "Answers seen:\n* [SILENT]",
	} {
		if IsSilent(output) {
			t.Errorf("%q would not be sent", output)
		}
	}
}
