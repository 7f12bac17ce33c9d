#!/bin/sh
# Turns a folder of issues into reviewed pull requests, one for each.
#
#   run.sh REPO_URL CHECK_COMMAND [FOLDER]
#
# An issue is a Markdown file whose first line is its title. It needs a fleet ('drover up')
# with a model, and a token for the forge in repos.credentials. Run it again to wait for
# the same cards, and to add those of new files.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 REPO_URL CHECK_COMMAND [FOLDER]" >&2; exit 2; }
repo=$1 check=$2 folder=${3:-$(dirname "$0")/issues}

profile() {
	drover profile show "$1" >/dev/null 2>&1 || drover profile create "$1" --toolsets terminal,file --instructions "$2" >/dev/null
}
profile coder "Make the smallest change that resolves the issue, and add a test for it."
profile code-reviewer "Send back a change that does not resolve its issue, has no test, or does more than was asked."

cards='' bom=$(printf '\357\273\277')
for issue in "$folder"/*.md; do
	[ -f "$issue" ] || { echo "$0: $folder has no .md file" >&2; exit 2; }
	title=$(sed -n "1{s/^$bom//;s/^#* *//p;}" "$issue" | tr -d '\r')
	# Add --merge to have each approved change landed too.
	cards="$cards $(drover kanban create "$title" --body - --board backlog --idempotency-key "$repo $(basename "$issue")" \
		--repo "$repo" --pr --check "$check" --assignee coder --reviewer code-reviewer <"$issue")"
done

field() { drover kanban show "$1" | sed -n "s/^$2:\{0,1\}  *//p" | head -n 1; }

unfinished=0
for card in $cards; do
	while field "$card" Status | grep -Eq '^(ready|running|review)$'; do sleep 1; done
	if [ "$(field "$card" Status)" = 'done' ]; then
		pull=$(field "$card" "Pull request")
		echo "$(field "$card" Title): ${pull:-needed no change}"
	else
		echo "$(field "$card" Title): $card needs you: $(field "$card" Why)"
		unfinished=1
	fi
done
exit $unfinished
