#!/bin/sh
# Shows drover at work in a throwaway home. Scripts stand in for the models.
set -eu
PATH=$(cd "$(dirname "$1")" && pwd):$PATH
examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
fleet=
trap '[ -z "$fleet" ] || { kill "$fleet"; wait "$fleet"; }; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
cd "$scratch"

# Your own settings must not send the demo to your fleet or your model.
for name in $(env | sed -n -e 's/^\(DROVER_[A-Z_]*\)=.*/\1/p' -e 's/^\(TERMINAL_[A-Z_]*\)=.*/\1/p'); do
	unset "$name"
done
export DROVER_HOME="$scratch/home" DROVER_LISTEN=127.0.0.1:0 DROVER_APPROVALS_ASK='*deploy*' TERMINAL_AUTO_SOURCE_BASHRC=false
for steps in "$examples"/demo/*.yaml "$examples"/pipeline/*.yaml; do
	drover config set "providers.$(basename "$steps" .yaml).script" "$steps" >/dev/null
	drover config set "providers.$(basename "$steps" .yaml).type" script >/dev/null
done

heading() { printf '\n== %s\n\n' "$1"; }

# await TEXT COMMAND... repeats the command until it prints the text, for up to a minute.
await() {
	text=$1 tries=0
	shift
	until "$@" 2>&1 | grep -q "$text"; do
		tries=$((tries + 1))
		kill -0 "$fleet" || fleet=
		[ -n "$fleet" ] && [ $tries -lt 300 ] || { cat log && exit 1; }
		sleep 0.2
	done
}

heading 'A run'
drover run --provider count --verbose "Write a line about drovers, and find its most common word"

drover up --ephemeral >log 2>&1 &
fleet=$!
await 'server ready' cat log

heading 'A run that succeeds only once its check passes, and what it changed'
echo 'echo $1' >double.sh
run=$(drover run --detach --provider fix --file double.sh --check '[ "$(sh double.sh 21)" = 42 ]' "Make double.sh double its argument")
drover runs logs "$run" --follow
drover runs diff "$run"

heading 'A run that waits for your approval, and holds no worker meanwhile'
run=$(drover run --detach --provider release --ask "Release to staging")
await "$run" drover inbox
drover inbox
drover runs approve "$run"
drover runs wait "$run"

heading 'A cron job, whose workspace persists from run to run'
echo 'echo >> flock; echo "$(grep -c "" flock) sheep so far"' >count.sh
drover cron create "every 1s" --name count --script count.sh --no-agent --repeat 3
await '3 sheep' drover cron runs count
echo
drover cron runs count

heading 'Three cards: plan, build and review'
plan=$(drover kanban create "Plan a word counter" --provider plan)
build=$(drover kanban create "Build it" --provider build --parent "$plan")
review=$(drover kanban create "Review it" --provider review --parent "$plan" --parent "$build")
await "$review" drover kanban list --status done
drover kanban list
drover kanban attachments "$review" review.md

heading "A batch, scored by hidden checks, with each row's own solution as the agent"
drover batch run "$examples/chores.jsonl" --agent oracle --out scores

heading 'The dashboard has all that this fleet did, and one more run that waits for you'
drover run --detach --provider release --ask "Release to staging again" >/dev/null
drover dashboard
if [ -t 0 ]; then
	printf '\nOpen that link. Press Enter to end the demo. '
	read -r _
fi
