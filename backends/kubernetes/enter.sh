# Runs the sh that an exec is for, which prints + before it reads. containerd ends an exec's input as soon as
# either of its outputs is closed, as by "exec 2>/dev/null". So this sh stays, only to hold both open.
if command -v setsid >/dev/null; then
	setsid /bin/sh -c 'echo +; exec /bin/sh'
elif command -v bash >/dev/null; then
	bash -c 'set -m; /bin/sh -c "echo +; exec /bin/sh"; exit'
else
	echo "the image has neither bash nor setsid: install one of them"
fi
